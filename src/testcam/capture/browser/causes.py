"""Converts a page's errors to short lines of text that hold no query, header or body."""

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from testcam.capture.browser.devtools import Params
from testcam.manifest import CauseKind
from testcam.ownership import Owner
from testcam.storage.journal import CauseEvent

logger = logging.getLogger(__name__)

#: For each kind, between two flushes. A page that logs in a loop evicts only lines of that kind.
_MAX_DISTINCT_LINES = 20
#: Far more than is shown, so that the scrubber sees a secret whole.
_MAX_TEXT_LENGTH = 8000
_MAX_CONSOLE_ARGUMENTS = 20
_STATUS_PATTERN = re.compile(r"status of (\d{3})|net::(ERR_\w+)")
#: The page or the test causes these deliberately.
_IGNORED_STATUSES = ("ERR_ABORTED",)
_URL_WITH_QUERY_PATTERN = re.compile(
    r"(?<![\w.])((?:\w{2,10}://(?:[^\s/@'\"]*@)?|/)[^\s?#'\"]*)[?#][^\s'\"]*"
)
_FORMAT_SPECIFIER_PATTERN = re.compile(r"%[sdifoOc]")


def get_url_path(url: str) -> str:
    try:
        parts = urlsplit(url[:_MAX_TEXT_LENGTH])
    except ValueError:
        logger.debug("A page reported a URL that cannot be parsed")
        return ""
    if parts.scheme in ("http", "https", "ws", "wss"):
        return parts.path.partition(";")[0] or "/"
    return "/" + parts.path.rpartition("/")[2] if parts.scheme == "file" else f"{parts.scheme}:"


def parse_cause(method: str, params: Params) -> tuple[CauseKind, str] | None:
    """Return the kind and text of the error that a DevTools event reports, if it reports one."""
    match method:
        case "Runtime.exceptionThrown":
            details = params["exceptionDetails"]
            exception = details.get("exception")
            text = _describe_value(exception) if exception else details["text"]
            return "exception", _summarize_text(text)
        case "Runtime.consoleAPICalled" if params["type"] in ("error", "assert"):
            values = [_describe_value(value) for value in params["args"][:_MAX_CONSOLE_ARGUMENTS]]
            return "console", _summarize_text(_format_console_message(values))
        case "Log.entryAdded" if (entry := params["entry"])["level"] == "error":
            match = entry["source"] == "network" and _STATUS_PATTERN.search(entry["text"])
            if not match:
                return "console", _summarize_text(entry["text"])
            if (status := match[1] or match[2]) not in _IGNORED_STATUSES:
                return "request", f"{status} {get_url_path(entry.get('url', ''))}"
        case "Page.javascriptDialogOpening":
            text = f"{params['type']}: {params['message']}".removesuffix(": ")
            return "dialog", _summarize_text(text)
        case "Inspector.targetCrashed":
            return "crash", "The page crashed"
    return None


def _describe_value(remote_object: Params) -> str:
    """An object is only named, since a logged response would include its headers and body."""
    if "value" in remote_object:
        return str(remote_object["value"])[:_MAX_TEXT_LENGTH]
    description = str(remote_object.get("description", remote_object["type"]))[:_MAX_TEXT_LENGTH]
    return description.partition("\n    at ")[0]


def _format_console_message(values: list[str]) -> str:
    if not values:
        return "console.error"
    remaining_values = iter(values[1:])

    def substitute_value(specifier: re.Match[str]) -> str:
        value = next(remaining_values, specifier[0])
        return "" if specifier[0] == "%c" else value

    return " ".join([_FORMAT_SPECIFIER_PATTERN.sub(substitute_value, values[0]), *remaining_values])


def _summarize_text(text: str) -> str:
    """Return the first paragraph of `text`, without the queries and fragments of its URLs."""
    paragraph = text[:_MAX_TEXT_LENGTH].strip().partition("\n\n")[0]
    return _URL_WITH_QUERY_PATTERN.sub(r"\1", paragraph)


class _Occurrences(NamedTuple):
    last_t: float
    total: int


class CauseCounter:
    """Counts repeated causes, and keeps only the newest lines of each kind."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._lines_by_kind: dict[CauseKind, dict[str, _Occurrences]] = {}

    def add_cause(self, t: float, kind: CauseKind, text: str) -> None:
        lines = self._lines_by_kind.setdefault(kind, {})
        previous = lines.pop(text, None)
        lines[text] = _Occurrences(t, previous.total + 1 if previous else 1)
        if len(lines) > _MAX_DISTINCT_LINES:
            del lines[next(iter(lines))]

    def flush(self) -> Iterator[CauseEvent]:
        lines_by_kind, self._lines_by_kind = self._lines_by_kind, {}
        worker_id, screen = self._owner
        for kind, lines in lines_by_kind.items():
            for text, (t, count) in lines.items():
                yield CauseEvent(t, kind, text, worker_id=worker_id, screen=screen, count=count)
