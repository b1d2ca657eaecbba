"""What a run reports: progress.csv, TensorBoard's events and Prometheus metrics."""
