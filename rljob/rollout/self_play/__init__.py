"""Games in which opponents fill every seat but one."""
