"""Merges JUnit results with the attempts that marks reported, so that no test is counted twice."""

import re
from collections import defaultdict

from testcam.results.attempt import Attempt
from testcam.storage.journal import JunitResult

#: Separates the file, the groups and the test's own name in a runner's title.
_TITLE_SEPARATOR = re.compile(r"::|\s[›>]\s")
_SCRIPT_SUFFIX = re.compile(r"\.(spec|test|cy)?\.?[cm]?[jt]sx?$")
_MAX_TITLE_COMPONENTS = 40


def merge_results(attempts: list[Attempt], results: list[JunitResult]) -> list[Attempt]:
    """Give each of `attempts` that has no verdict that of its result in `results`.

    Return a new attempt for each result that none of `attempts` represents.
    """
    if not results:
        return []
    attempts_by_suffix: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        components = _TITLE_SEPARATOR.split(attempt.title)[-_MAX_TITLE_COMPONENTS:]
        suffixes = ("".join(components[index:]) for index in range(len(components)))
        for suffix in set(map(_normalize_title, suffixes)):
            attempts_by_suffix[suffix].append(attempt)
    groups_by_name: dict[str, set[str]] = defaultdict(set)
    for result in results:
        groups_by_name[result.name].add(result.group)
    new_attempts = []
    for result in results:
        is_name_unique = len(groups_by_name[result.name]) == 1
        matches = _find_matching_attempts(result, attempts_by_suffix, is_name_unique)
        if without_verdict := next((match for match in matches if not match.status), None):
            _apply_result(without_verdict, result)
        elif not any(result.status != "failed" or match.status == "failed" for match in matches):
            new_attempts.append(_create_attempt(result))
    return new_attempts


def _find_matching_attempts(
    result: JunitResult, attempts_by_suffix: dict[str, list[Attempt]], is_name_unique: bool
) -> list[Attempt]:
    """Return the attempts whose titles end with the name of `result` and contain its group."""
    name = _normalize_title(result.name)
    group = _normalize_title(re.split(r"[./]", _SCRIPT_SUFFIX.sub("", result.group))[-1])
    matches = list(attempts_by_suffix.get(group + name, []))
    for attempt in attempts_by_suffix.get(name, []):
        title = _normalize_title(attempt.title)
        if group in title or (title == name and is_name_unique):
            matches.append(attempt)
    return matches


def _create_attempt(result: JunitResult) -> Attempt:
    is_name_qualified = not result.group or result.group in result.name
    title = result.name if is_name_qualified else f"{result.group} › {result.name}"
    attempt = Attempt(
        title,
        result.attempt_number,
        result.start_t,
        result.end_t,
        test_key=title,
        is_estimated=result.is_estimated,
    )
    _apply_result(attempt, result)
    return attempt


def _apply_result(attempt: Attempt, result: JunitResult) -> None:
    attempt.location = result.location
    attempt.is_failure_time_unknown = result.status == "failed" and attempt.failed_t is None
    attempt.set_result(result.status, result.message)


def _normalize_title(title: str) -> str:
    """Remove separators and whitespace, because reporters join components in different ways."""
    return "".join(_TITLE_SEPARATOR.sub("", title).split())
