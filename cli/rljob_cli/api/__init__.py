"""The commands as Python functions, which the package `rljob` exports."""
