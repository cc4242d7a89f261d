"""Captures the frames and input events of an X display."""
