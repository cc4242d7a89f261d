"""Parses a JUnit file, including the invalid XML that real runners write."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from testcam.manifest import Status

MAX_REPORT_BYTES = 64 * 1024**2
MAX_SUITE_DEPTH = 50
#: Surefire's elements for the failed attempts before a pass, and for those after a first failure.
EARLIER_ATTEMPT_TAGS = ("flakyFailure", "flakyError")
LATER_ATTEMPT_TAGS = ("rerunFailure", "rerunError")

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]{0,80}encoding=["']([\w.-]+)""")
#: XML forbids most control characters and all surrogates, even as character references.
_FORBIDDEN_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
#: Surefire writes `&amp#27;` for a control character.
_CHARACTER_REFERENCES = re.compile(r"(?:&(?:amp)?#(?:\d{1,8}|[xX][\dA-Fa-f]{1,8});)+")
_CODE_POINT = re.compile(r"#([xX]?)(\w+);")
#: Each runner substitutes something else for the escape character.
_ANSI_ESCAPE = re.compile(
    r"(?:[\ufffd␛?]|(?:&|&amp;?)?#(?:x0*1b;?|0*27;)|\\u001b|_x001b_|\^\[)"
    r"(?:\[[\d;]{0,30}m|\[\d?K)",
    re.IGNORECASE,
)
#: Other runners drop the escape character, and leave the rest of the sequence.
_BARE_ANSI_RESET = re.compile(r"\[(?:0|22|39|49)m(?!\])")
_BARE_ANSI_ESCAPE = re.compile(r"\[\d[\d;]{0,30}m")


class _DoctypeRejectingBuilder(ElementTree.TreeBuilder):
    """Prevents entity expansion."""

    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which no JUnit file needs")


def parse_report(path: Path) -> Element:
    """Return the root element of the JUnit file at `path`."""
    if path.stat().st_size > MAX_REPORT_BYTES:
        raise ValueError(f"it is over the limit of {MAX_REPORT_BYTES >> 20} MiB")
    text = _FORBIDDEN_CHARACTER.sub("\ufffd", _decode_xml(path.read_bytes())).lstrip()
    text = _CHARACTER_REFERENCES.sub(_sanitize_references, text)
    root = ElementTree.fromstring(text, ElementTree.XMLParser(target=_DoctypeRejectingBuilder()))
    if _get_local_name(root) not in ("testsuites", "testsuite"):
        raise ValueError(f"it is not a JUnit file: its root is <{_get_local_name(root)[:40]}>")
    return root


def iter_suites(element: Element, depth: int = 0) -> Iterator[Element]:
    """Yield `element` and its descendant suites, if they directly contain test cases."""
    if depth > MAX_SUITE_DEPTH:
        raise ValueError(f"its suites are nested deeper than {MAX_SUITE_DEPTH}")
    if find_children(element, "testcase"):
        yield element
    for child in find_children(element, "testsuite", "testsuites"):
        yield from iter_suites(child, depth + 1)


def find_children(parent: Element, *tags: str) -> list[Element]:
    """Return the children of `parent` that have one of `tags`, in any namespace."""
    return [child for child in parent if _get_local_name(child) in tags]


def get_status(case: Element) -> Status:
    if find_children(case, "failure", "error"):
        return "failed"
    if find_children(case, "skipped") or case.get("status") in ("disabled", "notrun"):
        return "skipped"
    return "passed"


def get_failure_message(failure: Element) -> str:
    """Return the message and the stack trace of `failure`, without repeating the message."""
    trace_element = next(iter(find_children(failure, "stackTrace")), failure)
    message = strip_ansi_escapes(failure.get("message", "")).strip()
    trace = strip_ansi_escapes(trace_element.text or "").strip()
    # A trace repeats the message, after the exception's name.
    if trace.startswith(message) or trace.partition(":")[2].lstrip().startswith(message):
        return trace or failure.get("type", "")
    return f"{message}\n{trace}".strip()


def strip_ansi_escapes(text: str) -> str:
    text = _ANSI_ESCAPE.sub("", text)
    return _BARE_ANSI_ESCAPE.sub("", text) if _BARE_ANSI_RESET.search(text) else text


def _get_local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _decode_xml(data: bytes) -> str:
    """Decode `data` by the XML specification's rules, so that it can be repaired before parsing."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    else:
        declaration = _DECLARED_ENCODING.match(data)
        encoding = declaration[1].decode() if declaration else "utf-8-sig"
    return data.decode(encoding, "replace")


def _sanitize_references(references: re.Match[str]) -> str:
    """Return valid XML for a sequence of character references.

    Java tools write an emoji as a reference to each of its two surrogates, or truncate between them.
    """
    code_points = (
        int(digits, 16 if is_hex else 10) for is_hex, digits in _CODE_POINT.findall(references[0])
    )
    text = "".join(chr(point) if point <= 0x10FFFF else "\ufffd" for point in code_points)
    if (
        "amp" not in references[0]
        and not _FORBIDDEN_CHARACTER.search(text)
        and "\ufffd" not in text
    ):
        return references[0]
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return "".join(
        "\ufffd" if char == "\ufffd" else f"&#{ord(char)};"
        for char in _FORBIDDEN_CHARACTER.sub("\ufffd", text)
    )
