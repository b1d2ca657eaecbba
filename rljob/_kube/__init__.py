"""The one client of the API server, which the operator and the command share."""
