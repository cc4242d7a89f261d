"""The iOS simulator and the macOS desktop. Neither reports input, so both are cut by frame changes."""
