"""`rljob eval`: playing a saved policy."""
