"""Decides what each frame of a video shows and when: the cut, overlays and pacing, with no pixels."""
