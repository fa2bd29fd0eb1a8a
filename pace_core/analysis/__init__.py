"""Offline analysis of gaze: measures, reports, exports and studies."""
