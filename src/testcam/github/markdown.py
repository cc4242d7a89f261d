"""Renders the comment and the job summary. All text that comes from a test is put in a code span.

A block is one Markdown paragraph, heading or list. Empty blocks are dropped when they are joined.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from urllib.parse import quote

from msgspec.structs import replace

from testcam import formatting
from testcam.github import baseline_text
from testcam.github.comment_state import encode_state
from testcam.github.run_summary import (
    MAX_FAILURE_ENTRIES,
    MAX_NEW_TESTS,
    MAX_RELATED_FAILURES,
    CauseSummary,
    FailureSummary,
    Media,
    NewTestSummary,
    RunSummary,
)
from testcam.output import failures
from testcam.results.ids import normalize_ids

START_MARKER, END_MARKER = "<!-- testcam -->", "<!-- /testcam -->"
#: GitHub's length limit for a comment or a description.
MAX_CHARACTERS = 65_536
#: The order of the keys is the order in which runs are shown.
_ICONS_BY_OUTCOME = {"failed": "❌", "cancelled": "⏹️", "flaky": "⚠️", "passed": "✅"}
#: A request has no prefix, because its text is self-explanatory.
_PREFIXES_BY_CAUSE_KIND = {
    "exception": "uncaught ",
    "console": "console error ",
    "dialog": "dialog ",
    "crash": "crash ",
    "log": "logged ",
}
#: Pairs of (entries per run, related failures per entry), tried in order until the text fits.
_TRUNCATION_LEVELS = (
    (MAX_FAILURE_ENTRIES, MAX_RELATED_FAILURES),
    (MAX_FAILURE_ENTRIES, 2),
    (5, 2),
    (2, 0),
    (1, 0),
    (0, 0),
)
_SAFE_URL_PATTERN = re.compile(r"https?://[\w.:/?=&%#~+-]+", re.ASCII)
_MAX_RUNS_IN_MINIMAL_COMMENT = 30
#: A longer list of related failures is collapsed.
_MAX_EXPANDED_RELATED_FAILURES = 3
#: The most run links, or baseline names, in one line.
_MAX_RUNS_PER_LINE = 6

#: Takes a run and the name of one of its files. Returns the local path, or "" if there is none.
LocalPathResolver = Callable[[RunSummary, str], str]


def render_comment(
    runs: list[RunSummary], repository_url: str, max_characters: int = MAX_CHARACTERS
) -> str:
    """Render `runs`, with the markers and the state that other jobs need to update the comment."""
    return _render_within_limit(
        runs,
        repository_url,
        max_characters,
        lambda text, shown_runs: [START_MARKER, text, encode_state(shown_runs), END_MARKER],
    )


def render_visible_text(
    runs: list[RunSummary],
    repository_url: str,
    max_characters: int = MAX_CHARACTERS,
    resolve_local_path: LocalPathResolver | None = None,
) -> str:
    """Render `runs` without markers or state. `resolve_local_path` replaces missing links."""
    return _render_within_limit(
        runs, repository_url, max_characters, lambda text, _: [text], resolve_local_path
    )


def split_section(text: str) -> tuple[str, str, str]:
    """Split `text` into `(prefix, section, suffix)`, where `section` is testcam's, with markers.

    If there is no section, `prefix` is `text` and a blank line, so that one can be appended.
    """
    end_marker_index = text.rfind(END_MARKER)
    start = text.rfind(START_MARKER, 0, max(end_marker_index, 0))
    if start < 0:
        return f"{text}\n\n" if text else "", "", ""
    end = end_marker_index + len(END_MARKER)
    return text[:start], text[start:end], text[end:]


def format_code_span(text: str) -> str:
    """Wrap `text` in a one-line code span, which disables Markdown, HTML, mentions and references."""
    # Every kind of space is kept, because an expected and an actual value may differ only in that.
    line = "".join(
        character if character.isprintable() or unicodedata.category(character) == "Zs" else " "
        for character in text
    )
    # The markers are found by substring search, which would also match inside a code span.
    line = line.strip().replace("<!--", "<!‐‐") or "?"
    if "`" not in line:
        return f"`{line}`"
    fence = "`" * (max(map(len, re.findall("`+", line))) + 1)
    return f"{fence} {line} {fence}"


def format_cause_line(
    cause: CauseSummary, escape_text: Callable[[str], str] = format_code_span
) -> str:
    """Describe `cause` and its time, without claiming that it caused the failure."""
    prefix = _PREFIXES_BY_CAUSE_KIND.get(cause.kind, "")
    line = f"{cause.lead_time_text}: {prefix}{escape_text(cause.text)}"
    if cause.count > 1:
        line += f" ×{cause.count:,}"
    if cause.is_in_passing_attempt:
        return f"{line} (also when it passed)"
    return f"{line} (also in passing tests)" if cause.is_common else line


def _render_within_limit(
    runs: list[RunSummary],
    repository_url: str,
    max_characters: int,
    wrap_text: Callable[[str, list[RunSummary]], list[str]],
    resolve_local_path: LocalPathResolver | None = None,
) -> str:
    """Render `runs` with as much detail as fits in `max_characters`.

    `wrap_text` takes the visible text and the truncated runs, and returns the final blocks.
    """
    runs = sorted(runs, key=_get_run_sort_key)
    for max_entries, max_related_failures in _TRUNCATION_LEVELS:
        shown_runs = [_truncate_run(run, max_entries, max_related_failures) for run in runs]
        renderer = _CommentRenderer(shown_runs, repository_url, resolve_local_path)
        text = _join_blocks(renderer.render_full_comment())
        if len(text) <= max_characters:
            body = _join_blocks(wrap_text(text, shown_runs))
            if len(body) <= max_characters:
                return body
    text = _join_blocks(_CommentRenderer(shown_runs, repository_url, None).render_minimal_comment())
    return _join_blocks(wrap_text(text, shown_runs))


def _get_run_sort_key(run: RunSummary) -> tuple[int, bool, bool]:
    """Sort by outcome. Then regressions come first, and runs with only known failures last."""
    baseline = run.baseline
    has_regression = bool(baseline and baseline.regression_count)
    has_only_known_failures = bool(
        baseline and baseline.already_failing_count == run.failure_count > 0
    )
    outcome_rank = [*_ICONS_BY_OUTCOME, run.outcome].index(run.outcome)
    return outcome_rank, not has_regression, has_only_known_failures


def _truncate_run(run: RunSummary, max_entries: int, max_related_failures: int) -> RunSummary:
    """Return a copy of `run` with fewer failures. A `max_entries` of 0 removes all its details."""
    if not max_entries:
        return replace(run, failures=[], new_tests=[], warnings=[], media=Media())
    entries = [
        replace(entry, related_failures=entry.related_failures[:max_related_failures])
        for entry in run.failures[:max_entries]
    ]
    return replace(run, failures=entries)


class _CommentRenderer:
    """Renders sorted `runs`. `render_*` methods return blocks, and `_format_*` methods one line."""

    def __init__(
        self,
        runs: list[RunSummary],
        repository_url: str,
        resolve_local_path: LocalPathResolver | None,
    ) -> None:
        self._runs, self._repository_url = runs, repository_url
        self._resolve_local_path = resolve_local_path
        self._outcome_counts = Counter(run.outcome for run in runs)
        self._rendered_causes: set[str] = set()

    def render_full_comment(self) -> list[str]:
        all_passed = self._outcome_counts["passed"] == len(self._runs)
        new_test_blocks = self._render_new_tests()
        if all_passed and any(run.has_baseline for run in self._runs) and not new_test_blocks:
            warnings = dict.fromkeys(block for run in self._runs for block in _render_warnings(run))
            return [self._format_one_line_comment(), *warnings]
        collapsed_nouns = {"passed": "passing run"}
        # Next to a failure, cancelled runs come from `fail-fast`. Otherwise they may show a hang.
        if self._outcome_counts["failed"]:
            collapsed_nouns = {"cancelled": "cancelled run"} | collapsed_nouns
        blocks = [self._format_title(), self._format_baseline_comparison()]
        for run in self._runs:
            if run.outcome not in collapsed_nouns:
                blocks += self._render_run(run)
        blocks += new_test_blocks
        for outcome, noun in collapsed_nouns.items():
            if runs := [run for run in self._runs if run.outcome == outcome]:
                label = f"{_ICONS_BY_OUTCOME[outcome]} {formatting.format_count(len(runs), noun)}"
                run_blocks = [block for run in runs for block in self._render_run(run)]
                blocks += _collapse_blocks(label, run_blocks)
        return [*blocks, self._format_footer()]

    def render_minimal_comment(self) -> list[str]:
        """Render only the headings of the runs that did not pass, for when nothing else fits."""
        runs = [run for run in self._runs if run.outcome != "passed"][:_MAX_RUNS_IN_MINIMAL_COMMENT]
        omitted = formatting.format_count(len(self._runs) - len(runs), "more run")
        return [
            self._format_title(),
            *map(self._format_run_heading, runs),
            f"{omitted}: see each job's summary.",
            self._format_footer(),
        ]

    def _format_one_line_comment(self) -> str:
        """Format the whole comment of a pull request that passes and adds no test."""
        runs = self._runs
        can_detect_new_tests = all(
            run.baseline and run.baseline.can_detect_new_tests for run in runs
        )
        relation = "no new tests against" if can_detect_new_tests else "compared with"
        links = []
        if len(runs) == 1:
            links = self._list_run_links(runs[0])
        elif len(runs) <= _MAX_RUNS_PER_LINE:
            links = [_format_link(format_code_span(run.name), run.links.report_url) for run in runs]
        title = self._format_title().removeprefix("### ")
        return _join_inline(title, f"{relation} {self._format_baseline_names()}", *links)

    def _format_baseline_comparison(self) -> str:
        """Name the baselines, and count the failed tests by their result in them."""
        baselines = [run.baseline for run in self._runs if run.baseline and run.baseline.is_found]
        if not baselines:
            branch = next((_format_base_branch(run) for run in self._runs if run.baseline), "")
            return branch and f"There is no baseline yet. A run of this job on {branch} saves one."
        if counts := baseline_text.format_failure_counts(baselines):
            return f"Against {self._format_baseline_names()}: {counts}."
        return f"Compared with {self._format_baseline_names()}."

    def _format_baseline_names(self) -> str:
        names = [
            baseline_text.format_baseline_name(run.baseline, _format_base_branch(run))
            for run in self._runs
            if run.baseline and run.baseline.is_found
        ]
        return " and ".join([*dict.fromkeys(names)][:_MAX_RUNS_PER_LINE])

    def _render_new_tests(self) -> list[str]:
        """Render the tests that the pull request adds, unless a run has failed."""
        tests_by_title = {
            test.title: (test, run) for run in reversed(self._runs) for test in run.new_tests
        }
        if self._outcome_counts["failed"] or not tests_by_title:
            return []
        clips_first = sorted(tests_by_title.values(), key=lambda pair: not pair[0].media.clip)
        shown_tests = clips_first[:MAX_NEW_TESTS]
        blocks = []
        for test, run in shown_tests:
            heading = _join_inline(format_code_span(test.title), "new test")
            blocks += [
                f"#### {_prepend_icon(_ICONS_BY_OUTCOME['passed'], heading)}",
                _format_steps(test),
                _format_embedded_media(test.media, _get_player_url(test, run)),
                self._format_watch_link(test, run),
            ]
        if len(tests_by_title) > len(shown_tests) or any(
            run.new_test_count > len(run.new_tests) for run in self._runs
        ):
            # Several matrix jobs may have run the same tests, so only one run gives an exact count.
            omitted_count = 0
            if len(self._runs) == 1:
                omitted_count = self._runs[0].new_test_count - len(shown_tests)
            omitted = formatting.format_count(omitted_count, "more new test")
            blocks.append(f"And {omitted}." if omitted_count else "And more.")
        return blocks

    def _format_title(self) -> str:
        worst_run, run_count = self._runs[0], len(self._runs)
        failed_count = self._outcome_counts["failed"]
        cancelled_count = self._outcome_counts["cancelled"]
        if run_count == 1:
            counts = worst_run.counts_text
        elif failed_count:
            counts = f"{failed_count} of {run_count} runs failed"
            if cancelled_count:
                counts += f", {cancelled_count} cancelled"
        elif 0 < cancelled_count < run_count:
            counts = f"{cancelled_count} of {run_count} runs"
        else:
            counts = f"all {run_count} runs"
        title = f"### {_ICONS_BY_OUTCOME.get(worst_run.outcome, '')} {worst_run.verdict}"
        if commit := next(filter(None, map(_get_valid_commit, self._runs)), ""):
            title += f" at {commit[:7]}"
        return f"{title}: {counts}" if counts else title

    def _format_run_heading(self, run: RunSummary) -> str:
        name, counts = f"**{format_code_span(run.name)}**", ""
        # The title already gives the outcome and the counts of a single run.
        if len(self._runs) > 1:
            name, counts = f"{_ICONS_BY_OUTCOME.get(run.outcome, '')} {name}", run.counts_text
        return _join_inline(name, counts, run.duration_text, *self._list_run_links(run))

    def _list_run_links(self, run: RunSummary) -> list[str]:
        return [
            _format_link("Player", run.links.report_url)
            or self._format_local_path("Report", run, "report.html"),
            _format_link("Video", run.links.video_url),
            _format_link("All files", run.links.bundle_url),
        ]

    def _render_run(self, run: RunSummary) -> list[str]:
        blocks = [self._format_run_heading(run)]
        for entry in run.failures:
            if not entry.is_already_failing:
                blocks += self._render_entry(entry, run)
        blocks += self._render_already_failing(run)
        if (omitted_count := run.failure_count - _count_tests(run.failures)) > 0:
            omitted = formatting.format_count(omitted_count, "more failure")
            blocks.append(f"The report lists {omitted}.")
        if not (run.failures or run.has_baseline):
            blocks.append(
                _format_embedded_media(run.media, run.links.report_url)
                or self._format_local_path("Video", run, run.media.clip)
            )
        return blocks + _render_warnings(run)

    def _render_already_failing(self, run: RunSummary) -> list[str]:
        """Render the entries of `run` that also fail on the base branch, collapsed."""
        entries = [entry for entry in run.failures if entry.is_already_failing]
        if not entries:
            return []
        branch = _format_base_branch(run)
        # The label is HTML, where backticks do not make a code span.
        if not branch.isalpha():
            branch = "the base"
        tests = formatting.format_count(_count_tests(entries), "test")
        blocks = [block for entry in entries for block in self._render_entry(entry, run)]
        return _collapse_blocks(f"{tests} already failing on {branch}", blocks)

    def _render_entry(self, entry: FailureSummary, run: RunSummary) -> list[str]:
        """Render a failed test, followed by the related failures that share its cause."""
        heading = self._format_test_heading(entry, run)
        body = self._render_failure_details(entry, run)
        cause_fingerprint = normalize_ids(entry.shared_cause)
        if entry.related_failure_count:
            body = [heading, *body, *self._render_related_failures(entry, run)]
            test_count = entry.related_failure_count + 1
            verb = "were flaky" if entry.is_flaky else "failed"
            heading = f"{test_count:,} tests {verb} after {format_code_span(entry.shared_cause)}"
            # An earlier entry, usually of another shard, already shows this cause in full.
            if cause_fingerprint in self._rendered_causes:
                body = _collapse_blocks("Show them", body)
        self._rendered_causes.add(cause_fingerprint)
        outcome = "failed"
        if entry.is_cancelled:
            outcome = "cancelled"
        elif entry.is_flaky:
            outcome = "flaky"
        return [f"#### {_prepend_icon(_ICONS_BY_OUTCOME[outcome], heading)}", *body]

    def _format_test_heading(self, test: FailureSummary, run: RunSummary) -> str:
        """Format the title, baseline history, status and source location of `test`."""
        status = ""
        if test.is_cancelled:
            status = "stopped by the cancel"
        elif test.is_flaky:
            status = "flaky"
        elif test.attempt_count > 1:
            status = f"failed {test.attempt_count} times"
        history = ""
        # A flaky test's result in the baseline says nothing about the change, unless it is new.
        if test.history == "new-test" or not test.is_flaky:
            history = failures.format_history_label(test.history, _format_base_branch(run))
        location = self._format_location(test, run)
        return _join_inline(format_code_span(test.title), history, status, location)

    def _format_location(self, test: FailureSummary, run: RunSummary) -> str:
        """Format a link to the failing line of `test`, or its path if there is no valid URL."""
        if not test.location:
            return ""
        file, line = test.location.file, test.location.line
        full_label = format_code_span(f"{file}:{line}")
        if not (commit := _get_valid_commit(run)):
            return full_label
        # In a terminal, the reader needs the full path to open the file.
        label = full_label
        if not self._resolve_local_path:
            label = format_code_span(f"{file.rpartition('/')[2]}:{line}")
        url = f"{self._repository_url}/blob/{commit}/{quote(file)}#L{line}"
        return _format_link(label, url) or full_label

    def _render_failure_details(self, entry: FailureSummary, run: RunSummary) -> list[str]:
        """Render the headline, causes, steps, comparison, media and links of `entry`."""
        reference = "the retry" if entry.comparison_target == "retry" else _format_base_branch(run)
        player_url = _get_player_url(entry, run)
        links = self._format_watch_link(entry, run)
        if entry.comparison_target:
            label = f"Beside {reference}"
            comparison_link = _format_link(label, player_url and f"{player_url}&versus")
            links = _join_inline(
                links, comparison_link or self._format_local_path(label, run, entry.comparison_clip)
            )
        difference = ""
        if step := entry.first_differing_step:
            difference = f"First differs from {reference} after {format_code_span(step)}"
        return [
            f"**{format_code_span(entry.headline)}**" if entry.headline else "",
            _format_source_line(entry),
            "\n".join(f"- {format_cause_line(cause)}" for cause in entry.causes),
            _format_steps(entry),
            difference,
            _format_embedded_media(entry.media, player_url),
            links,
        ]

    def _format_watch_link(self, test: FailureSummary | NewTestSummary, run: RunSummary) -> str:
        link = _format_link("▶ Watch", _get_player_url(test, run))
        return link or self._format_local_path("Clip", run, test.media.clip)

    def _render_related_failures(self, entry: FailureSummary, run: RunSummary) -> list[str]:
        """List the related failures with their headlines, since the shared cause may be chance."""
        lines = []
        for test in entry.related_failures:
            link = _format_link("▶ Watch", _get_player_url(test, run))
            line = "- " + _join_inline(self._format_test_heading(test, run), link)
            lines.append(f"{line}<br>{format_code_span(test.headline)}" if test.headline else line)
        related_count = entry.related_failure_count
        if (omitted_count := related_count - len(entry.related_failures)) > 0:
            lines.append(f"- {omitted_count:,} more, in the report")
        label = f"The other {related_count:,}" if related_count > 1 else "The other one"
        if related_count <= _MAX_EXPANDED_RELATED_FAILURES:
            return [f"{label}:", "\n".join(lines)]
        return _collapse_blocks(label, ["\n".join(lines)])

    def _format_local_path(self, label: str, run: RunSummary, file_name: str) -> str:
        """Format `label` and the local path of `file_name`. Empty if there is no such path."""
        path = self._resolve_local_path(run, file_name) if self._resolve_local_path else ""
        return f"{label}: {format_code_span(path)}" if path else ""

    def _format_footer(self) -> str:
        dates = [run.links.expiry_date for run in self._runs]
        dates = [date for date in dates if re.fullmatch(r"[\d-]{10}", date)]
        expiry = f" The links need a GitHub login and expire on {min(dates)}." if dates else ""
        return f"<sub>Recorded by testcam.{expiry}</sub>"


def _count_tests(entries: list[FailureSummary]) -> int:
    return sum(1 + entry.related_failure_count for entry in entries)


def _format_base_branch(run: RunSummary) -> str:
    """Format the name of the baseline's branch, or "the base" if it is unknown."""
    branch = run.baseline.branch if run.baseline else ""
    if not branch:
        return "the base"
    # A plain word such as `main` cannot be markup or a mention, so it needs no code span.
    return branch if re.fullmatch("[a-z]{1,20}", branch) else format_code_span(branch)


def _render_warnings(run: RunSummary) -> list[str]:
    return [f"> ⚠️ {format_code_span(warning)}" for warning in run.warnings]


def _format_source_line(entry: FailureSummary) -> str:
    """Quote the failing line of source, unless a failed step already shows what was checked.

    A plain assertion's message has only the values, and not the expressions that produced them.
    """
    source_line = entry.location.text if entry.location else ""
    if not source_line or any(step.is_failed for step in entry.steps):
        return ""
    return f"at {format_code_span(source_line)}"


def _format_steps(test: FailureSummary | NewTestSummary) -> str:
    """Join the last steps of `test` with arrows, after the count of earlier steps."""
    parts = []
    if test.earlier_step_count:
        parts.append(formatting.format_count(test.earlier_step_count, "earlier step"))
    for step in test.steps:
        part = format_code_span(step.title)
        if step.is_failed:
            part = _prepend_icon(_ICONS_BY_OUTCOME["failed"], part)
        parts.append(f"{part} ×{step.repeat_count:,}" if step.repeat_count > 1 else part)
    return " → ".join(parts)


def _prepend_icon(icon: str, text: str) -> str:
    """Join with a no-break space, so that a narrow screen does not wrap between the two."""
    return f"{icon}\N{NO-BREAK SPACE}{text}"


def _get_valid_commit(run: RunSummary) -> str:
    return run.commit if re.fullmatch("[0-9a-f]{7,}", run.commit) else ""


def _get_player_url(test: FailureSummary | NewTestSummary, run: RunSummary) -> str:
    """Return the URL that opens the report at `test`. Empty if the report was not uploaded."""
    return run.links.report_url and run.links.report_url + test.fragment


def _format_embedded_media(media: Media, player_url: str) -> str:
    """Embed the uploaded video, or else the preview, linked to `player_url`. Empty if neither."""
    # GitHub renders an attachment's URL as a video player if it is alone in a paragraph.
    if _SAFE_URL_PATTERN.fullmatch(media.video_url):
        return media.video_url
    if not (image_link := _format_link("Recording", media.image_url)):
        return ""
    image = f"!{image_link}"
    return _format_link(image, player_url) or image


def _collapse_blocks(label: str, blocks: list[str]) -> list[str]:
    return [f"<details><summary>{label}</summary>", *blocks, "</details>"]


def _format_link(text: str, url: str) -> str:
    """Format a Markdown link. Empty if `url` is empty or could break out of the link."""
    return f"[{text}]({url})" if _SAFE_URL_PATTERN.fullmatch(url) else ""


def _join_inline(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def _join_blocks(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks))
