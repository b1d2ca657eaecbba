"""Reading finished runs together: `rljob plot` and `rljob compare`."""
