"""Parses test runners' error messages and step titles, and summarises them. Every function is pure."""

from testcam.results.messages.headline import build_headline
from testcam.results.messages.locators import describe_locator
from testcam.results.messages.stack import parse_stack_frames
from testcam.results.messages.steps import format_step_title

__all__ = ["build_headline", "describe_locator", "format_step_title", "parse_stack_frames"]
