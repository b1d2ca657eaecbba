"""Acting and collecting for simulators that each step at their own pace."""
