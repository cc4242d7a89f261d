"""Removes the text that a test typed from the error messages of browser and device drivers."""

import re

from testcam.scrub import call_log, elements

#: Group 1 of each pattern is kept. The rest of the match is typed text.
_TYPED_TEXT_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        # A quoted line of the test's source.
        r"(\.(?:fill|type|press_?[sS]equentially|insert_?[tT]ext|send_?[kK]eys|setValue)\()"
        r"""[^\n'"`)]{0,80}['"`].*""",
        # Playwright and Puppeteer, when they are passed text instead of a key name.
        r'(Unknown key: )"(?s:.*?)(?:"$|"(?=\n)|\Z)',
        # Selenium for Java includes the command's parameters.
        r"(, (?:sendKeys\w*|actions|setAlertValue) \{)(?s:.*?)(?=\}\]\n(?:Capabilities|\s+at )|\Z)",
        # Espresso describes its action, and lists every view with its text.
        r"('(?:type|replace) text\()(?s:.*?)(?=\)' on view|\Z)",
        r"(View Hierarchy:)(?s:.*?)(?=\n[ \t]*at [\w.$]+\(|\Z)",
        r"(, text=)[^\n]{0,500}?(?=, (?:hint=[^\n]{0,200}?, )?input-type=(?:18|129|145|225)\b)",
    )
]


def redact_typed_text(message: str) -> str:
    message = elements.redact_field_values(call_log.filter_call_logs(message))
    for pattern in _TYPED_TEXT_PATTERNS:
        message = pattern.sub(r"\1***", message)
    return message
