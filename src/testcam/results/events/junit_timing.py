"""Works out when the test cases of a JUnit report ran, as far as the report allows.

A case gets only the interval in which it was certainly running.
"""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.etree.ElementTree import Element

from testcam.results.events.junit_xml import (
    EARLIER_ATTEMPT_TAGS,
    LATER_ATTEMPT_TAGS,
    find_children,
    get_status,
)

logger = logging.getLogger(__name__)

#: Durations are rounded, and file times come from a coarser clock.
TIME_TOLERANCE_S = 0.05
_FRACTIONAL_SECONDS = re.compile(r":\d\d[.,]\d")


@dataclass(frozen=True)
class CaseInterval:
    start_t: float
    end_t: float
    is_estimated: bool


@dataclass(frozen=True)
class _StartTime:
    """A start at `earliest_t`, or up to `uncertainty_s` later."""

    earliest_t: float
    uncertainty_s: float


class ReportTiming:
    """The timing of the report `root`, whose `suites` ran between `start_epoch_s` and `max_t`."""

    def __init__(
        self, root: Element, suites: list[Element], start_epoch_s: float, max_t: float
    ) -> None:
        self._root, self._start_epoch_s, self._max_t = root, start_epoch_s, max_t
        self._has_one_suite = len(suites) == 1
        self._timestamp_counts = Counter(suite.get("timestamp") for suite in suites)

    def iter_case_intervals(self, suite: Element) -> Iterator[CaseInterval | None]:
        """Yield the interval of each test case of `suite`, or None where it is unknown."""
        cases = find_children(suite, "testcase")
        total_s = sum(map(_parse_duration, cases))
        # The timestamp of a lone suite may be the run's, so the run's duration goes with it.
        root_duration_s = _parse_duration(self._root) if self._has_one_suite else 0.0
        suite_duration_s = root_duration_s or _parse_duration(suite)
        start = self._find_suite_start(suite, cases, suite_duration_s, total_s)
        # All the time up to the writing of the report that no case accounts for.
        slack_s = self._max_t - start.earliest_t - total_s if start else 0.0
        # Otherwise the suite's duration is only the sum of the cases' durations.
        is_suite_measured = suite_duration_s > total_s + TIME_TOLERANCE_S
        for case in cases:
            duration_s = _parse_duration(case)
            case_start = self._parse_timestamp(case)
            is_estimated = case_start is None or case_start.uncertainty_s > 0
            yield self._compute_interval(case_start or start, duration_s, is_estimated)
            if start and _has_unknown_duration(case, is_suite_measured):
                start = _StartTime(start.earliest_t, max(start.uncertainty_s, slack_s))
            elif start:
                start = _StartTime(start.earliest_t + duration_s, start.uncertainty_s)

    def _find_suite_start(
        self, suite: Element, cases: list[Element], suite_duration_s: float, total_s: float
    ) -> _StartTime | None:
        """Return the start of the first case, if adding up durations gives that of the others."""
        # Suites that share a timestamp all have the run's start, which says nothing of their order.
        if self._timestamp_counts[suite.get("timestamp")] > 1 or self._has_end_timestamp(suite):
            return None
        start = self._parse_timestamp(suite)
        if start is None or start.earliest_t + total_s > self._max_t + TIME_TOLERANCE_S:
            return None
        is_parallel = 0 < suite_duration_s < (total_s - 0.5) / 1.1
        retry_tags = (*EARLIER_ATTEMPT_TAGS, *LATER_ATTEMPT_TAGS)
        if is_parallel or any(find_children(case, *retry_tags) for case in cases):
            return None
        # Time that no case accounts for may have passed before any of them.
        unaccounted_s = max(0.0, suite_duration_s - total_s)
        return _StartTime(start.earliest_t, start.uncertainty_s + unaccounted_s)

    def _has_end_timestamp(self, suite: Element) -> bool:
        """Vitest and Go's converters give a suite the time at which they report it."""
        properties = (entry for group in find_children(suite, "properties") for entry in group)
        is_go = any(entry.get("name") == "go.version" for entry in properties)
        return is_go or self._root.get("name") == "vitest tests"

    def _compute_interval(
        self, start: _StartTime | None, duration_s: float, is_estimated: bool
    ) -> CaseInterval | None:
        """Return when a case was running however late it began, if that is half its duration."""
        if start is None or start.earliest_t + duration_s > self._max_t + TIME_TOLERANCE_S:
            return None
        start_t = max(0.0, start.earliest_t + start.uncertainty_s)
        end_t = min(self._max_t, start.earliest_t + duration_s)
        if duration_s and end_t - start_t >= duration_s / 2:
            return CaseInterval(start_t, end_t, is_estimated)
        return None

    def _parse_timestamp(self, element: Element) -> _StartTime | None:
        """Return the start of `element`, if its timestamp is inside the run.

        A timestamp with no zone is local time or UTC, whichever is inside the run.
        """
        timestamp = element.get("timestamp", "").strip()
        if not timestamp:
            return None
        try:
            parsed = datetime.fromisoformat(timestamp)
            epoch_times = (
                parsed.timestamp(),
                parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp(),
            )
        except (ValueError, OverflowError):
            logger.debug("Ignoring the JUnit timestamp %.40r, which is not ISO 8601", timestamp)
            return None
        # A timestamp in whole seconds was rounded down.
        uncertainty_s = 0.0 if _FRACTIONAL_SECONDS.search(timestamp) else 1.0
        for epoch_time in epoch_times:
            t = epoch_time - self._start_epoch_s
            if -uncertainty_s - TIME_TOLERANCE_S <= t <= self._max_t:
                return _StartTime(t, uncertainty_s)
        return None


def _has_unknown_duration(case: Element, is_suite_measured: bool) -> bool:
    """Return whether `case` may have taken time that the report does not show.

    Some reporters give a failed test no duration. A passed test may really take none, and if
    `is_suite_measured`, any time that it took is already part of every case's uncertainty.
    """
    status = get_status(case)
    if _parse_duration(case) or status == "skipped":
        return False
    return status == "failed" or not is_suite_measured


def _parse_duration(element: Element) -> float:
    """Return the `time` of `element` in seconds, or 0 if it is absent or invalid."""
    text = element.get("time", "").strip() or "0"
    try:
        # Java tools write 1,234.5 or 1,5, depending on their locale.
        duration_s = float(text.replace(",", "" if "." in text else "."))
    except ValueError:
        logger.debug("Ignoring the JUnit duration %.40r, which is not a number", text)
        return 0.0
    return duration_s if math.isfinite(duration_s) and duration_s > 0 else 0.0
