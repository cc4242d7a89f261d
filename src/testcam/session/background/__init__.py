"""Recordings that outlive their caller: `start`, `stop` and `status`."""
