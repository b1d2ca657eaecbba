"""Ways in from Stable-Baselines3: its settings, the RL Zoo's entries, and its models."""
