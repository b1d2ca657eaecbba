"""How well the algorithms learn."""
