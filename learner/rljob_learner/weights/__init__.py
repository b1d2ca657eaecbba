"""Snapshots of the weights, and when actors get them."""
