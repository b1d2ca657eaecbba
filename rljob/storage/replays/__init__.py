"""The formats in which a replay is stored."""
