"""The stored format of a run: an append-only raw recording for each screen, and one journal."""
