"""The files of the infrared tracker: stereo calibrations, models and measurement tables."""
