"""Stands in for an actor that has nothing to do."""

import signal

signal.pause()
