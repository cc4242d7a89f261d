"""Provides the displays and devices that a run records."""
