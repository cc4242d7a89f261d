"""Resolves test events into attempts, and each attempt into the results of its steps."""
