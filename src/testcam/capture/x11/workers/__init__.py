"""Gives each parallel worker a recording of its own windows, on a display that they all share."""
