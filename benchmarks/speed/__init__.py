"""How fast whole jobs and the server run."""
