"""Sources of frames and input events. Each kind of screen has one `Source`."""
