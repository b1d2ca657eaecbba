"""A policy as one ONNX file, from raw observations to actions that are ready for use."""
