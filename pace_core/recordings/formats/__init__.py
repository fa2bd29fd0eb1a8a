"""Other programs' gaze exports and click logs: `catalog` declares them, and `reader` applies that."""
