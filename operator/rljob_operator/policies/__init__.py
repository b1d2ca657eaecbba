"""The rules of a job's life, one to a file. Each is a pure function of what was observed."""
