"""Writing checkpoints, and restoring a run from one."""
