"""Several learners that train as one."""
