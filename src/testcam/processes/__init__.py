"""Child processes: starting them, signals, clean-up, message channels and their log."""
