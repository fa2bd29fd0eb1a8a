"""Trains the eye encoder on rendered eyes. See docs/encoder.md."""
