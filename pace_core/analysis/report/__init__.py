"""A self-contained HTML report on the gaze of one run."""
