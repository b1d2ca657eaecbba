"""What the commands share: launching and watching runs, and comparing contestants."""
