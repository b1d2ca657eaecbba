"""`rljob test`: running presets against their targets."""
