"""Many environments of any kind as one batch, with next-step autoreset."""
