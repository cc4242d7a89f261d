"""Removes secrets, credentials and typed text from text before it is stored."""

from testcam.scrub.scrubber import Scrubber

__all__ = ["Scrubber"]
