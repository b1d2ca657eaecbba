"""What a policy is: its specification, its connectors, its torch form and its files."""
