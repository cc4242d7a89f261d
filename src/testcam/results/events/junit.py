"""Reads the results in a run's JUnit files, and stores them in the journal."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from msgspec.structs import replace

from testcam.manifest import Status
from testcam.results.events import junit_xml
from testcam.results.events.junit_timing import TIME_TOLERANCE_S, ReportTiming
from testcam.results.events.junit_xml import find_children, get_failure_message, strip_ansi_escapes
from testcam.results.events.locations import FailureLocator
from testcam.scrub import Scrubber
from testcam.storage.journal import Journal, JunitResult

logger = logging.getLogger(__name__)

#: File times come from a coarser clock than `time.time`.
_FILE_TIME_TOLERANCE_S = 0.02
_MAX_LINE_NUMBER_DIGITS = 9


def collect_results(
    patterns: tuple[str, ...],
    start_epoch_s: float,
    duration_s: float,
    scrubber: Scrubber,
    journal: Journal,
    discovered_paths: Sequence[str] = (),
) -> None:
    """Store the results of the run that began at `start_epoch_s` and lasted `duration_s`.

    They are read from the files that match `patterns`, and from `discovered_paths`, which testcam
    found by itself. Files that were written before the run are ignored.
    """
    names: list[str] = []
    for pattern in patterns:
        matches = sorted(glob.glob(os.path.expanduser(pattern), recursive=True))
        new_matches = [name for name in matches if _is_modified_since(name, start_epoch_s)]
        names += new_matches
        if not new_matches:
            matched = "only files from before this run" if matches else "no file"
            message = f"--junit {pattern} matched {matched}. Check the runner's report path."
            journal.add_warning("junit-missing", message)
    names += [name for name in discovered_paths if _is_modified_since(name, start_epoch_s)]
    results: list[JunitResult] = []
    for path in dict.fromkeys(Path(name).resolve() for name in names):
        try:
            results += read_report(path, start_epoch_s, duration_s)
        except (OSError, ValueError, LookupError, ParseError) as error:
            logger.debug("Cannot read the JUnit file %s: %s", path, error)
            message = f"{os.path.relpath(path)} was ignored: {error}."
            journal.add_warning("junit-unreadable", message)
    locator = FailureLocator(Path.cwd())
    for result in _clear_overlapping_times(results):
        journal.add_entry(_scrub_result(result, locator, scrubber))


def read_report(path: Path, start_epoch_s: float, duration_s: float) -> list[JunitResult]:
    """Return a result for each attempt in the JUnit file at `path`. They are not scrubbed."""
    root = junit_xml.parse_report(path)
    suites = list(junit_xml.iter_suites(root))
    # No test ends after its report was written.
    max_t = min(duration_s, path.stat().st_mtime - start_epoch_s)
    timing = ReportTiming(root, suites, start_epoch_s, max_t)
    return [result for suite in suites for result in _iter_suite_results(suite, timing)]


def _is_modified_since(name: str, epoch_s: float) -> bool:
    return os.path.isfile(name) and os.path.getmtime(name) >= epoch_s - _FILE_TIME_TOLERANCE_S


def _scrub_result(result: JunitResult, locator: FailureLocator, scrubber: Scrubber) -> JunitResult:
    """Return `result` scrubbed, with the location of its failure instead of its file."""
    location = None
    if result.status == "failed":
        location = locator.locate_failure(result.message, result.file, result.line or 0)
    return replace(
        result,
        message=scrubber.scrub_message(result.message),
        name=scrubber.scrub_title(result.name),
        group=scrubber.scrub_title(result.group),
        file="",
        location=location and replace(location, text=scrubber.scrub_title(location.text)),
    )


def _clear_overlapping_times(results: list[JunitResult]) -> list[JunitResult]:
    """Return `results` with no times for concurrent tests, since a frame may show either one."""
    # This is a set, so that a test that two reports list does not overlap itself.
    intervals = {
        (result.start_t, result.end_t, result.name)
        for result in results
        if result.start_t is not None and result.end_t is not None
    }
    overlapping: set[tuple[float | None, float | None, str]] = set()
    latest_ending = (0.0, 0.0, "")
    for interval in sorted(intervals):
        start_t, end_t, _ = interval
        if start_t < latest_ending[1] - TIME_TOLERANCE_S:
            overlapping |= {interval, latest_ending}
        if end_t > latest_ending[1]:
            latest_ending = interval
    return [
        replace(result, start_t=None, end_t=None, is_estimated=False)
        if (result.start_t, result.end_t, result.name) in overlapping
        else result
        for result in results
    ]


def _iter_suite_results(suite: Element, timing: ReportTiming) -> Iterator[JunitResult]:
    cases = find_children(suite, "testcase")
    is_pytest = suite.get("name") == "pytest"
    test_keys = [
        (strip_ansi_escapes(case.get("classname", "")), strip_ansi_escapes(case.get("name", "")))
        for case in cases
    ]
    attempt_counts: Counter[tuple[str, str]] = Counter()
    for index, interval in enumerate(timing.iter_case_intervals(suite)):
        case, test_key = cases[index], test_keys[index]
        outcomes, timed_index = _list_outcomes(case)
        # pytest lists a test once per attempt, and omits the failure from all but the last.
        if is_pytest and test_keys[index + 1 : index + 2] == [test_key] and not len(case):
            outcomes = [("failed", "")]
        group, name = test_key
        for outcome_index, (status, message) in enumerate(outcomes):
            attempt_counts[test_key] += 1
            result = JunitResult(
                name or group or "untitled",
                group,
                status,
                message,
                attempt_counts[test_key],
                file=case.get("file") or suite.get("file") or suite.get("filepath", ""),
                line=_parse_line_number(case, first_line=0 if is_pytest else 1),
            )
            if interval and outcome_index == timed_index:
                result = replace(
                    result,
                    start_t=interval.start_t,
                    end_t=interval.end_t,
                    is_estimated=interval.is_estimated,
                )
            yield result


def _list_outcomes(case: Element) -> tuple[list[tuple[Status, str]], int]:
    """Return the status and message of each attempt of `case`, and the index of the timed one."""
    outcomes: list[tuple[Status, str]] = [
        ("failed", get_failure_message(failure))
        for failure in find_children(case, *junit_xml.EARLIER_ATTEMPT_TAGS)
    ]
    timed_index = len(outcomes)
    failures = find_children(case, "failure", "error")
    message = get_failure_message(failures[0]) if failures else ""
    outcomes.append((junit_xml.get_status(case), message))
    for failure in find_children(case, *junit_xml.LATER_ATTEMPT_TAGS):
        outcomes.append(("failed", get_failure_message(failure)))
    return outcomes, timed_index


def _parse_line_number(case: Element, first_line: int) -> int | None:
    """Return the 1-based line of `case`, in a report that counts lines from `first_line`."""
    text = case.get("line", "").strip()
    if not (text.isdecimal() and len(text) <= _MAX_LINE_NUMBER_DIGITS):
        return None
    return int(text) + 1 - first_line or None
