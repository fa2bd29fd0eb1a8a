"""Stationary periods, smoothing and fixations."""
