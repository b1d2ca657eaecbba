"""Videos and traces of a run's evaluations."""
