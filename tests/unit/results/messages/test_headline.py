import json
import random
import re
from pathlib import Path

import pytest

from testcam.results.messages import build_headline, parse_stack_frames
from testcam.scrub import Scrubber

FIXTURES = Path(__file__).with_name("fixtures")
HEADLINES = json.loads((FIXTURES / "headlines.json").read_text())
scrub_message = Scrubber({}).scrub_message


def load_messages(tool):
    return json.loads((FIXTURES / f"messages/{tool}.json").read_text())


@pytest.mark.parametrize("tool", HEADLINES)
@pytest.mark.parametrize(
    "suffix", ["", "\n\ntests/test_a.py:12"], ids=["without location", "with location"]
)
def test_recorded_messages_of_each_tool_have_the_expected_headlines(tool, suffix):
    actual_headlines = {
        name: build_headline(scrub_message(text + suffix))
        for name, text in load_messages(tool).items()
    }
    assert actual_headlines == HEADLINES[tool]


CLICK_TIMEOUT_PREFIX = (
    "locator.click: Timeout 9ms exceeded.\nCall log:\n  - waiting for locator('#a')\n  - "
)
NODE_ASSERTION_PREFIX = "AssertionError [ERR_ASSERTION]: "


@pytest.mark.parametrize(
    ("message", "expected_headline"),
    [
        ("", ""),
        ("\n\n-----\nThe command exited with status 1.\nmore", "The command exited with status 1."),
        ("locator.click: Timeout 9ms exceeded.\n\na.js:3", "Timed out in locator.click"),
        (
            CLICK_TIMEOUT_PREFIX
            + "element is not visible\n  - element is visible, enabled and stable",
            "Could not click #a: it timed out",
        ),
        (
            CLICK_TIMEOUT_PREFIX + "<p> intercepts pointer events\n  - element is not enabled",
            "Could not click #a: it is disabled",
        ),
        (
            CLICK_TIMEOUT_PREFIX
            + "click action done\n  - waiting for scheduled navigations to finish",
            "Timed out waiting for the navigation after the click on #a",
        ),
        (
            "Test timeout of 5ms exceeded.\n\nError: the teardown broke",
            "Test timeout of 5ms exceeded.",
        ),
        (NODE_ASSERTION_PREFIX + "1 != '1'", "1 != '1'"),
        (
            NODE_ASSERTION_PREFIX
            + "The input was expected to not match /a/\nExpected: /a/\nReceived: 'a'",
            "The input was expected to not match /a/",
        ),
        (
            "Error: wrong total\n    at f (a.js:1:1)\nExpected: 2\nReceived: 1",
            "wrong total: expected 2, got 1",
        ),
        (
            "Selenium::WebDriver::Error::NoSuchElementError: no such element: Unable to locate "
            'element: {"method":"css selector","selector":"#pay"}',
            "Could not find #pay",
        ),
        ("Net::ReadTimeout: no answer", "Net::ReadTimeout: no answer"),
        (f"{'a' * 90}b != {'a' * 90}c", "…aaaaaaaaaaaab != …aaaaaaaaaaaac"),
        ("Parent suite setup failed:\nKeyError: 1", "Parent suite setup failed: KeyError: 1"),
        ("AssertionError: 1 == 1", "Expected 1 not to equal 1"),
        ("assert 'a == b' in 'c'", "Expected 'a == b' to be in 'c'"),
        ("assert (1 == 2 or 3 == 4)", "Failed: assert (1 == 2 or 3 == 4)"),
        ("assert 2 == 3\n +  where 2 = len([1, 2])", "Expected len([1, 2]) to equal 3, got 2"),
        (
            'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\nKeyError: 1',
            "KeyError: 1",
        ),
        (
            'org.opentest4j.AssertionFailedError: \nexpected: "a"\n but was: "b"',
            'Expected "a", got "b"',
        ),
        (
            "expect(element).toHaveTextContent()\n\n"
            "Expected element to have text content:\n  Paid\nReceived:\n  Open",
            'Expected element to have text content "Paid", got "Open"',
        ),
        ("AssertionError: expected 1 to be 2 // Object.is equality", "Expected 1 to be 2"),
        ("java.lang.AssertionError: expected [1] but found [2]", "Expected 1, got 2"),
        (
            f'expect(received).toBe(expected)\n\nExpected: "{"a" * 90}b"\nReceived: "{"a" * 90}c"',
            'Expected "…aaaaaaaaaaaab", got "…aaaaaaaaaaaac"',
        ),
        (
            'expect(received).toBe(expected)\n\nExpected: "a  b"\nReceived: "a b"',
            'Expected "a  b", got "a b"',
        ),
    ],
)
def test_headline_contains_only_information_from_the_message(message, expected_headline):
    assert build_headline(message) == expected_headline


def test_property_corrupted_message_gives_one_short_line_without_new_numbers():
    rng = random.Random(9)
    texts = [scrub_message(text) for tool in HEADLINES for text in load_messages(tool).values()]
    for _ in range(4000):
        text, other_text = rng.choice(texts), rng.choice(texts)
        offset = rng.randrange(min(len(text), 400))
        text = text[:offset] + rng.choice(
            ["", text[offset + rng.randint(1, 9) :], other_text[offset:], "\n" + other_text]
        )
        headline = build_headline(text)
        assert len(headline) <= 140 and len(headline.splitlines()) <= 1, text
        assert all(
            number in re.sub(r"[][]", "", text) for number in re.findall(r"\d+", headline)
        ), text
        assert all(file and number >= 0 for file, number in parse_stack_frames(text)), text
