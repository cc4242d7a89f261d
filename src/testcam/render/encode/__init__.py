"""Encodes output frames as video and animated image files."""
