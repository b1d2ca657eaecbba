"""From the parts of an observation to features."""
