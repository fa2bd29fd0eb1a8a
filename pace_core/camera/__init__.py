"""Camera devices and video files played in real time, captured into the frame ring."""
