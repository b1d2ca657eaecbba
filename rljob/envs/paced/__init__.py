"""Simulators in processes of their own, each of which steps at its own pace."""
