"""The baseline store: what a run keeps for later runs to compare with."""
