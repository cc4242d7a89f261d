import json
import random

import pytest
from support import ROOT

from testcam.scrub import Scrubber

MESSAGES = {
    path.stem: json.loads(path.read_text())
    for path in (ROOT / "tests/unit/results/messages/fixtures/messages").glob("*.json")
}
scrub_message = Scrubber({}).scrub_message


@pytest.mark.parametrize("tool", [t for t in sorted(MESSAGES) if "walnut" in str(MESSAGES[t])])
def test_typed_text_is_removed_from_every_message(tool):
    typed_text = {name: text for name, text in MESSAGES[tool].items() if "walnut" in text}
    assert [name for name, text in typed_text.items() if "walnut" in scrub_message(text)] == []


def test_allowed_call_log_lines_and_the_location_are_kept():
    assert scrub_message(
        MESSAGES["playwright-python-1.66"]["fill disabled"] + "\n\ntest_a.py:3"
    ) == (
        "playwright._impl._errors.TimeoutError: Locator.fill: Timeout 1200ms exceeded.\n"
        "Call log:\n"
        '  - waiting for get_by_label("Code")\n'
        '  - locator resolved to <input id="code">\n'
        "  - element is not enabled\n"
        "\n"
        "test_a.py:3"
    )


def test_the_error_after_a_call_log_is_kept():
    assert "toBeHidden" in scrub_message(MESSAGES["playwright-1.66"]["soft"])


@pytest.mark.parametrize("tool", [tool for tool in sorted(MESSAGES) if "playwright" in tool])
def test_assertion_operands_are_kept_unless_they_are_of_a_password_field(tool):
    assert all(word in scrub_message(MESSAGES[tool]["value"]) for word in ("ann@shop", "bob@shop"))
    assert scrub_message(MESSAGES[tool]["password value"]).count("***") == 2


def test_a_message_with_no_typed_text_is_unchanged():
    for text in MESSAGES["java"].values():
        if len(text) < 4000:
            assert scrub_message(text) == text.strip()


def test_property_typed_text_cannot_imitate_a_part_of_the_message():
    rng = random.Random(8)
    lines = ["", "", "walnut", 'walnut")', "Error: walnut", "    at walnut (walnut.js:1:1)"]
    lines += ["walnut.py:3", "  - waiting for locator('walnut')", "Call log:", "← 200 walnut"]
    for tool, messages in MESSAGES.items():
        if "playwright" in tool:
            message = messages["fill disabled"]
            before, after = message.partition('fill("')[0], message.rpartition('")')[2]
            for _ in range(100):
                typed_text = "\n".join(rng.choices(lines, k=rng.randint(1, 8)))
                complete_message = f'{before}fill("{typed_text}"){after}'
                assert "element is not enabled" in scrub_message(complete_message)
                assert "walnut" not in scrub_message(complete_message) + scrub_message(
                    f'{before}fill("{typed_text}'
                )
