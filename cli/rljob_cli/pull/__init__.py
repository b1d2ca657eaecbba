"""`rljob pull`: copying a run's folder from a cluster."""
