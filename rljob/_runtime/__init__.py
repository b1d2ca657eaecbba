"""What each program needs from its process: start-up, threads, timers, imports and HTTP."""
