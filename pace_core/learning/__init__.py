"""Fits a gaze model to events and the periods before them, and estimates its error."""
