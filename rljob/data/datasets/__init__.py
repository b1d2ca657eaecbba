"""Logged steps: reading them from tables or Minari's folders into a file that can be sampled."""
