"""Stored runs: an old one still opens, and a damaged one is rendered or refused."""

import json
import shutil
import subprocess
import sys

from recording_builder import RecordingBuilder
from support import FIXTURES, RunResult, build_environment

from testcam.storage.records import KeyEvent, PointerEvent

FUZZ_SCRIPT = """
import os, random, resource, shutil, sys
from pathlib import Path
from testcam import manifest
from testcam.errors import Fault
from testcam.session.recovery import render_run

resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (100, 100))
rng, source, outcomes = random.Random(8), Path(sys.argv[1]), []
for _ in range(int(sys.argv[2])):
    copy = Path(shutil.copytree(source, "copy"))
    path = rng.choice(sorted(p for p in copy.rglob("*") if p.is_file() and p.name != ".gitignore" and p.suffix in sys.argv[3:]))
    data = bytearray(path.read_bytes())
    offset = rng.randrange(len(data))
    data[offset : offset + rng.choice([1, 1, 4, len(data)])] = rng.choice([rng.randbytes(1), b"9", b"99999999", b"-", b"[" * 9999, b""])
    path.write_bytes(data)
    try:
        result, _ = render_run(copy, {}, has_cli_overrides=False)
        outcomes.append("rendered")
        assert result is None or "edit-failed" not in [warning.code for warning in result.warnings], result.warnings
        assert result is None or all(0 < r.duration_s < 60 for r in result.recordings)
    except Fault as fault:
        outcomes.append("refused")
        assert fault.code in ("bad-take", "bad-manifest"), fault
    shutil.rmtree(copy, ignore_errors=True)
print(*sorted(set(outcomes)))
"""


def build_small_run(directory):
    builder = (
        RecordingBuilder(directory, size=(64, 48))
        .add_mark("start", "t")
        .add_frame("red")
        .add_input(PointerEvent, "down", 9, 9)
        .advance_time(0.6)
    )
    return (
        builder.add_input(KeyEvent, "Tab")
        .add_frame("blue")
        .advance_time(0.6)
        .add_mark("end", "t", "passed")
    )


def run_fuzzer(tmp_path, source, iteration_count, *suffixes):
    """Corrupt one file with one of `suffixes` in each copy of the run `source`, and render it."""
    command = [sys.executable, "-c", FUZZ_SCRIPT, source, str(iteration_count), *suffixes]
    process = subprocess.run(
        command,
        cwd=tmp_path,
        env=build_environment(OPENBLAS_NUM_THREADS="1"),
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert process.stdout == "refused rendered\n", process.stderr


def test_property_a_damaged_raw_recording_is_rendered_or_refused(tmp_path):
    run_fuzzer(
        tmp_path,
        build_small_run(tmp_path / "runs").end_run().run_directory.path,
        150,
        ".seg",
        ".json",
        "",
    )


def test_property_a_damaged_manifest_is_read_or_refused(tmp_path):
    run_fuzzer(tmp_path, build_small_run(tmp_path / "runs").render_run().directory, 300, ".json")


def test_a_run_of_format_1_renders_completely(cli_runner):
    directory = shutil.copytree(FIXTURES / "run-v1", cli_runner.directory / "run")
    rendered_directory = json.loads(
        cli_runner("render", directory, "--no-watermark", "--no-overlays", "--json").stdout
    )["folder"]
    run = RunResult(cli_runner.directory / rendered_directory)
    assert run.open_video().get_color_names(30, 20) == ["red", "blue"]
    assert [(c["title"], c["status"]) for c in run.chapters] == [("t", "passed")]
    assert [event["label"] for event in run.recording["events"]] == ["Tab"]


def test_the_marks_and_results_of_format_1_are_complete(cli_runner):
    run = RunResult(shutil.copytree(FIXTURES / "run-v1-tests", cli_runner.directory / "run"))
    assert cli_runner("render", run.directory).returncode == 0
    assert [(c["title"], c["status"], c["attempt"]) for c in run.chapters] == [
        ("a", "failed", 1),
        ("a", "passed", 2),
        ("b", "passed", 1),
        ("suite › c", "skipped", 1),
    ]
    assert run.manifest["tests"] == {"passed": 1, "failed": 0, "flaky": 1, "skipped": 1}
    assert run.open_video(run.find_chapter("a")["clip"]).get_color_names(60, -40)[-1] == "red"
    assert run.warnings == {"capture-gap": "Stored."}
    assert [event["kind"] for event in run.recording["events"]] == ["typing"]
