"""Stepping environments with policies, and counting their episodes."""
