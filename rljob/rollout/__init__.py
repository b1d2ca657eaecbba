"""Collecting experience from environments with policies. Start at `collector.py`."""
