"""Gazepoint's Open Gaze API, as used by PsychoPy and PyGaze."""
