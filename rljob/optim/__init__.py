"""Changing weights that lie in one vector: optimisers, targets, and means over learners."""
