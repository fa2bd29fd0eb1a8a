"""Readers and writers of tables, videos, gaze files and recordings."""
