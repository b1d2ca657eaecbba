"""Pure builders of the objects that an RLJob becomes."""
