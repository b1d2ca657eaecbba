"""`rljob tune`: searching for settings."""
