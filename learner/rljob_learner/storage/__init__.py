"""Writing the run's folder, off the update thread."""
