"""Recovery, autoscaling and the operator."""
