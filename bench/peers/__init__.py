"""Third-party trackers, each run in its own virtual environment and process."""
