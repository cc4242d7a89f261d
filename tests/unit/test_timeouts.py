"""Timeouts are nested: each layer of a request responds before its caller times out."""

import re
from importlib.resources import files

import pytest

from testcam import timeouts


def read_hook_timeout_s(path, name):
    source = (files("testcam.injected") / "hooks" / path).read_text("utf-8")
    (value,) = re.findall(rf"^\s*{name}(?::| =) ([\d_.]+)", source, re.MULTILINE)
    return float(value) / (1000 if name.endswith("_MS") else 1)


@pytest.mark.parametrize(
    ("path", "name", "expected_s"),
    [
        ("node/timeouts.cjs", "SYNC_REQUEST_TIMEOUT_MS", timeouts.HOOK_SYNC_TIMEOUT_S),
        ("node/timeouts.cjs", "DEFAULT_REQUEST_TIMEOUT_MS", timeouts.HOOK_REQUEST_TIMEOUT_S),
        ("node/timeouts.cjs", "CLOSE_DELAY_TIMEOUT_MS", timeouts.RELAY_HOLD_TIMEOUT_S),
        ("python/testcam_channel.py", "SYNC_TIMEOUT_S", timeouts.HOOK_SYNC_TIMEOUT_S),
        ("python/testcam_channel.py", "LEARN_TIMEOUT_S", timeouts.HOOK_REQUEST_TIMEOUT_S),
        ("ruby/channel.rb", "SYNC_TIMEOUT_S", timeouts.HOOK_SYNC_TIMEOUT_S),
    ],
)
def test_timeout_constants_in_the_hooks_match_the_timeouts_module(path, name, expected_s):
    assert read_hook_timeout_s(path, name) == expected_s


def test_the_timeouts_of_a_failure_are_nested():
    headless_s = timeouts.BROWSER_ATTACH_TIMEOUT_S + timeouts.SCREENSHOT_TIMEOUT_S
    headed_s = timeouts.WINDOW_SCREENSHOT_TIMEOUT_S + timeouts.DISPLAY_FAILURE_SYNC_TIMEOUT_S
    bridge_scan_s = read_hook_timeout_s("node/timeouts.cjs", "UNOBSERVED_FRAME_TIMEOUT_MS")
    assert timeouts.HOOK_SYNC_TIMEOUT_S > timeouts.FAILURE_SYNC_TIMEOUT_S
    assert timeouts.FAILURE_SYNC_TIMEOUT_S > timeouts.BROWSER_SYNC_TIMEOUT_S >= headless_s
    assert timeouts.BROWSER_SYNC_TIMEOUT_S > headed_s > timeouts.PAGE_SCAN_TIMEOUT_S
    assert bridge_scan_s < timeouts.SCREENSHOT_TIMEOUT_S


def test_the_timeouts_of_other_requests_are_nested():
    assert timeouts.HOOK_REQUEST_TIMEOUT_S > timeouts.CAPTURE_REQUEST_TIMEOUT_S
    assert timeouts.CAPTURE_REQUEST_TIMEOUT_S > timeouts.DISPLAY_SYNC_TIMEOUT_S


def test_the_timeouts_of_a_closing_page_are_nested():
    assert timeouts.RELAY_HOLD_TIMEOUT_S > timeouts.PAGE_CLOSE_TIMEOUT_S
    assert timeouts.PAGE_CLOSE_TIMEOUT_S > timeouts.DISPLAY_SYNC_TIMEOUT_S
