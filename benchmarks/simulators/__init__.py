"""Environments, and models to go with them, that the benchmarks train on."""
