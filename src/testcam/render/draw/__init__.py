"""Draws a recorded frame and its overlays into an output frame."""
