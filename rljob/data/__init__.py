"""Unrolls, their builder, batches of them, and transfers to a device."""
