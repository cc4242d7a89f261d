"""Writes `report.html`: one file that embeds its media and makes no network request."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup

from testcam import formatting
from testcam.manifest import Manifest
from testcam.output.failures import (
    FailedTest,
    format_history_label,
    format_lead_time,
    group_by_cause,
    list_failed_tests,
)
from testcam.output.report.entries import get_baseline_label, list_entries
from testcam.output.report.player_data import build_player_data
from testcam.output.report.verdict import build_verdict
from testcam.output.report.videos import read_videos
from testcam.storage.directories import write_atomically

FILE_NAME = "report.html"
#: Clips are embedded first, then whole recordings, while they fit.
MAX_EMBEDDED_BYTES = 40_000_000


def _read_asset(name: str) -> str:
    return (files("testcam.output.report") / "templates" / name).read_text(encoding="utf-8")


def _hash_script(script: str) -> str:
    """Return the Content-Security-Policy source that allows the inline `script`."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


@cache
def load_template() -> jinja2.Template:
    """Compile the report's templates, and return the outermost one."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_asset),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "format_count": formatting.format_count,
        "format_duration": formatting.format_duration,
        "get_first_line": formatting.get_first_line,
        "format_history_label": format_history_label,
        "format_lead_time": format_lead_time,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    early_script = _read_asset("script/dist/early.js")
    main_script = _read_asset("script/dist/main.js")
    environment.globals |= {
        "style": Markup(_read_asset("report.css")),
        "early_script": Markup(early_script),
        "main_script": Markup(main_script),
        "script_hashes": Markup(f"{_hash_script(early_script)} {_hash_script(main_script)}"),
    }
    # Jinja would compile these on first use. The caller runs this while the tests are running.
    for name in ("macros.html", "failure.html", "player.html", "lists.html"):
        environment.get_template(name)
    return environment.get_template("report.html")


def write_report(manifest: Manifest, run_directory: Path) -> None:
    """Write the report of `manifest` into `run_directory`, which holds the run's videos."""
    failures = list_failed_tests(manifest)
    videos = read_videos(run_directory, _collect_posters(manifest, failures), MAX_EMBEDDED_BYTES)
    entries = list_entries(manifest, failures, videos)
    html = load_template().render(
        run=manifest,
        verdict=build_verdict(manifest),
        baseline_label=get_baseline_label(manifest),
        groups=group_by_cause(failures),
        entries=entries,
        entries_by_failure={entry.failure.index: entry for entry in entries if entry.failure},
        status_counts=Counter(entry.status for entry in entries),
        videos=videos,
        are_all_videos_embedded=all(video.data_uri for video in videos.values()),
        data=build_player_data(manifest, entries, videos),
    )
    write_atomically(run_directory / FILE_NAME, html.encode())


def _collect_posters(manifest: Manifest, failures: Sequence[FailedTest]) -> dict[str, str | None]:
    """Map the path of every video to its poster's, in the order of priority for embedding."""
    chapters = [test.chapter for test in failures]
    chapters += [attempt.chapter for test in failures for attempt in test.attempts]
    posters = {chapter.clip: chapter.still for chapter in chapters if chapter.clip}
    posters |= {test.comparison.clip: test.comparison.still for test in failures if test.comparison}
    # A new test that passed also has a clip.
    for recording in manifest.recordings:
        posters |= {chapter.clip: chapter.still for chapter in recording.chapters if chapter.clip}
    return posters | {recording.mp4_path: recording.poster for recording in manifest.recordings}
