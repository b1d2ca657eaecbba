"""`rljob run`: training on this machine."""
