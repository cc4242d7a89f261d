"""Data stored by a released version still opens: its tags, its keys and whole runs."""

import json
import shutil

import msgspec
import pytest
from msgspec import inspect
from support import FIXTURES, RunResult

from testcam.comparison.baseline.index import BaselineIndex, PackedPass
from testcam.comparison.baseline.location import BaselineOrigin
from testcam.comparison.digests import DIGEST_SCHEMES
from testcam.github.bundle import BundleIndex
from testcam.github.run_summary import RunSummary
from testcam.manifest import Manifest
from testcam.render.segments import EncodedSegment
from testcam.results.events.marks import MarkLine
from testcam.session.background.registry import Session
from testcam.session.recovery import render_run
from testcam.storage.directories import PendingVideo, RunInfo
from testcam.storage.journal import JournalEntry
from testcam.storage.records import Record, RecordingHeader

STORED_TYPES = {
    "manifest.json": Manifest,
    "run.json": RunInfo,
    "take.json": RecordingHeader,
    "journal": JournalEntry,
    ".seg": Record,
    ".piece": EncodedSegment,
    ".pending": PendingVideo,
    "index.json": BaselineIndex,
    "pictures": PackedPass,
    "origin.json": BaselineOrigin,
    "bundle index": BundleIndex,
    "comment state": RunSummary,
    "marks": MarkLine,
}
RELEASED_SCHEMAS = json.loads((FIXTURES / "released_schemas.json").read_text())


def iter_schema_paths(kind, path="", ancestors=()):
    """Yield each tag, key, array index and literal of the msgspec type `kind`, as a path."""
    if any(kind is ancestor for ancestor in ancestors):
        yield f"{path}: recursive"
    elif isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from iter_schema_paths(member, path, ancestors)
    elif isinstance(kind, inspect.StructType | inspect.DataclassType | inspect.NamedTupleType):
        is_array = getattr(kind, "array_like", isinstance(kind, inspect.NamedTupleType))
        path += f"<{kind.tag}>" if getattr(kind, "tag", None) else ""
        for index, field in enumerate(kind.fields):
            field_path = f"{path}.{index if is_array else field.encode_name}"
            yield from iter_schema_paths(field.type, field_path, (*ancestors, kind))
            if field.required:
                yield f"{field_path} is required"
    elif isinstance(kind, inspect.LiteralType):
        yield from (f"{path} = {value}" for value in kind.values)
    elif item_type := getattr(kind, "item_type", None) or getattr(kind, "value_type", None):
        yield from iter_schema_paths(item_type, f"{path}[]", ancestors)
    else:
        yield f"{path}: {type(kind).__name__}"


@pytest.mark.parametrize("name", STORED_TYPES)
def test_every_released_tag_and_key_is_still_read_and_no_new_one_is_required(name):
    released = set(RELEASED_SCHEMAS[name])
    current = set(iter_schema_paths(inspect.type_info(STORED_TYPES[name])))
    assert {path for path in released - current if not path.endswith(" is required")} == set()
    released_parents = {p.rpartition(".")[0] for p in released}
    newly_required = {path for path in current - released if path.endswith(" is required")}
    assert {path for path in newly_required if path.rpartition(".")[0] in released_parents} == set()


def test_a_session_file_keeps_its_keys():
    assert Session._fields == (
        "id",
        "name",
        "screens",
        "folder",
        "pid",
        "started",
        "limit_s",
        "env",
    )


def render_fixture(tmp_path, name, **options):
    directory = shutil.copytree(FIXTURES / name, tmp_path / name)
    _, rendered_directory = render_run(directory, options, has_cli_overrides=bool(options))
    return RunResult(rendered_directory)


def test_a_browser_run_of_format_2_renders_with_its_results_and_clip(tmp_path):
    run = render_fixture(tmp_path, "run-v2-failed")
    failure = run.find_chapter("paints blue")
    assert run.manifest["tests"] == {"passed": 1, "failed": 1, "flaky": 0, "skipped": 0}
    assert failure["headline"] == 'Expected "blue" in the status, got "black"'
    assert [cause["text"] for cause in failure["causes"]] == ["no blue paint"]
    assert failure["location"]["line"] == 6
    assert "Click button blue" in [step["title"] for step in failure["steps"]]
    assert run.open_video(failure["clip"]).get_color_names(440, -120)[:3] == [
        "white",
        "red",
        "black",
    ]


def test_a_baseline_of_format_1_shows_where_a_failure_first_differs(tmp_path):
    run = render_fixture(tmp_path, "run-v2-failed", baseline=str(FIXTURES / "run-v2-passed"))
    failure = run.find_chapter("paints blue")
    assert (failure["history"], failure["versus"]["step"]) == (
        "passed-on-base",
        "Click button blue",
    )
    assert run.warnings == {}


def test_an_interrupted_run_of_format_2_continues_after_its_encoded_segment(tmp_path):
    run = render_fixture(tmp_path, "run-v2-interrupted")
    assert run.open_video().get_color_names() == ["red", "green"] * 20 + ["blue"]
    kinds = [event["kind"] for event in run.recording["events"]]
    assert kinds == ["click", "scroll", "key", "typing", "key"]


def test_a_manifest_of_format_1_is_written_back_unchanged():
    stored = (FIXTURES / "run-v2-passed" / "manifest.json").read_bytes()
    rewritten = msgspec.to_builtins(msgspec.json.decode(stored, type=Manifest))
    assert rewritten.items() >= json.loads(stored).items()


def test_the_digests_of_each_baseline_format_are_unchanged():
    texts = [
        "Click link Order 17",
        "500 /api/orders/3f2a9c1e-77aa-4b1c-9d10-0a1b2c3d4e5f",
        "cus_8Hk2x9Lp failed with code 7 at app.js:12",
    ]
    digests = {
        version: [scheme.hash_step_title(text) for text in texts]
        for version, scheme in DIGEST_SCHEMES.items()
    }
    assert digests == {
        1: ["abb552380f350711", "f0d52ab5848e2a10", "8da7b0da54e06883"],
        2: ["37799732acea4092", "82399c8bae167faf", "fd177e225ad40842"],
    }
