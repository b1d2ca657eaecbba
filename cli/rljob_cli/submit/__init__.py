"""`rljob submit`: sending jobs to a cluster."""
