"""`rljob watch`: following jobs on a cluster."""
