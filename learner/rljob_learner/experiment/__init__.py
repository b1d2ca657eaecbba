"""What changes a run as it goes: schedules and callbacks."""
