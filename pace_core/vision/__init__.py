"""Converts a webcam frame to an observation, and observations to features."""
