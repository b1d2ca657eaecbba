"""PettingZoo environments, as sequences of what each agent sees and earns."""
