"""`rljob serve`: a policy behind the Open Inference Protocol."""
