"""Tables with a row for each step, in any order and in any number of files, as episodes."""
