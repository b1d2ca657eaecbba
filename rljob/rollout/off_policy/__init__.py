"""Estimating a policy's return from logged steps alone. `estimate.py` is the way in."""
