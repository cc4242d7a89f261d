"""Compares a run with an earlier one: the baseline store, step alignment and differences."""
