"""Decides whether a captured frame may be stored, and what replaces one that may not."""
