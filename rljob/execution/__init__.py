"""Tracing a step, and running it eagerly, compiled or as a CUDA graph."""

from rljob.execution.executor import Executor
from rljob.execution.scan import Scan
from rljob.execution.step import Step

__all__ = ["Executor", "Scan", "Step"]
