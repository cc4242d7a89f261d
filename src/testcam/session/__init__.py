"""A run's life cycle: its screens, its helper processes, the command and the final render."""
