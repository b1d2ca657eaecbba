"""Starting a job's environments, and trying one to see where its copies should run."""
