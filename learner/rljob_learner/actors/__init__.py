"""The learner's end of its actors' streams: the server, sessions, credit and central inference."""
