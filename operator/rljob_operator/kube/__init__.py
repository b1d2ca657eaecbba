"""Following the API server and taking turns at it: informers, the work queue and the Lease."""
