"""The artifacts that a job uploads: a bundle (a zip of run directories) and two standalone files.

The standalone files are the primary run's report and video, which a browser opens without
unzipping. They are named after the bundle, and are excluded from its zip.
"""

import logging
import os
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from testcam import formatting, manifest
from testcam.github import run_summary
from testcam.github.run_summary import ArtifactLinks, RunToPublish
from testcam.manifest import Manifest
from testcam.output.failures import list_failed_tests
from testcam.output.report import page
from testcam.storage.run_discovery import is_finished

logger = logging.getLogger(__name__)

ARTIFACT_PREFIX = "testcam-"
INDEX_FILE = "testcam-bundle.json"


class BundledRun(
    Struct, rename={"directory": "folder", "step_id": "step", "is_primary": "featured"}
):
    #: The name of the run's directory in the bundle.
    directory: str
    #: Unique in the workflow: `JobStep.step_id`, followed by the run's index in the bundle.
    step_id: str
    name: str
    #: Whether the standalone report and video belong to this run.
    is_primary: bool = False


class BundleIndex(Struct, rename={"is_cancelled": "cancelled", "standalone_files": "loose"}):
    """The contents of `INDEX_FILE`."""

    attempt: int
    runs: list[BundledRun]
    #: Whether the step was cancelled. An unfinished run has no manifest to store this in.
    is_cancelled: bool = False
    #: Maps each standalone file's name to its path relative to the bundle.
    standalone_files: dict[str, str] = {}


@dataclass(frozen=True)
class JobStep:
    """The workflow step that recorded the runs."""

    #: Unique among the steps of all the workflow's jobs.
    step_id: str
    #: The job's matrix values, or empty if it has no matrix.
    matrix_label: str
    attempt: int
    is_cancelled: bool = False


@dataclass(frozen=True)
class StandaloneFile:
    path: Path
    #: The same file inside the bundle. It is excluded from the zip if `path` has been uploaded.
    bundled_path: Path


@dataclass(frozen=True)
class Bundle:
    directory: Path
    report: StandaloneFile | None = None
    video: StandaloneFile | None = None


def create_bundle(run_directories: list[Path], parent_directory: Path, step: JobStep) -> Bundle:
    """Create a bundle of `run_directories`, and its standalone files, in `parent_directory`."""
    manifests = {
        path: manifest.load_manifest(path) for path in run_directories if is_finished(path)
    }
    run_names = {
        path: manifests[path].name if path in manifests else path.name for path in run_directories
    }
    primary_directory = _select_primary_run(manifests)
    primary_name = run_names[primary_directory or run_directories[0]]
    slug = formatting.make_slug(f"{primary_name} {step.matrix_label}")
    bundle_name = f"{ARTIFACT_PREFIX}{slug}-{step.attempt}-{secrets.token_hex(4)}"
    bundle_directory = parent_directory / bundle_name
    index = BundleIndex(step.attempt, [], step.is_cancelled)
    report = video = None
    for run_index, source in enumerate(run_directories):
        # upload-artifact skips a name that starts with a dot, and fails on one with a colon.
        safe_name = formatting.make_slug(source.name, 100) or "run"
        if len(run_directories) > 1:
            safe_name = f"{run_index}-{safe_name}"
        copy = bundle_directory / safe_name
        _copy_run(source, copy)
        name = run_names[source]
        if step.matrix_label:
            name = f"{name} ({step.matrix_label})"
        is_primary = source == primary_directory
        index.runs.append(BundledRun(safe_name, f"{step.step_id}/{run_index}", name, is_primary))
        if is_primary:
            report = _create_standalone_file(copy, page.FILE_NAME)
            video = _create_standalone_file(copy, _select_main_video(manifests[source]))
    for file in filter(None, (report, video)):
        relative_path = file.bundled_path.relative_to(bundle_directory)
        index.standalone_files[file.path.name] = relative_path.as_posix()
    (bundle_directory / INDEX_FILE).write_bytes(msgspec.json.encode(index))
    return Bundle(bundle_directory, report, video)


def _select_primary_run(manifests: dict[Path, Manifest]) -> Path | None:
    """Return the directory of the run with the most failures, or None if `manifests` is empty."""
    return max(
        manifests,
        key=lambda path: (manifests[path].has_failed, len(list_failed_tests(manifests[path]))),
        default=None,
    )


def _select_main_video(run_manifest: Manifest) -> str:
    """Return the file name of the video that shows the first failure, or else of the first one."""
    if not run_manifest.recordings:
        return ""
    indices = (test.primary_attempt.recording_index for test in list_failed_tests(run_manifest))
    first_index = next((index for index in indices if index is not None), 0)
    return run_manifest.recordings[first_index].video


def _copy_run(source: Path, target: Path) -> None:
    """Copy a run directory. Only an unfinished run keeps its raw recordings, for rendering."""
    excluded_patterns = ["*.part", "takes", "baseline"] if is_finished(source) else ["*.part"]
    ignore = shutil.ignore_patterns(*excluded_patterns)
    shutil.copytree(source, target, ignore=ignore, copy_function=_link_or_copy_file)
    _restore_standalone_files(source, target)


def _create_standalone_file(run_directory: Path, file_name: str) -> StandaloneFile | None:
    """Link `file_name` of the bundled `run_directory` next to the bundle. None if it is missing."""
    bundled_path, bundle_directory = run_directory / Path(file_name).name, run_directory.parent
    if not bundled_path.is_file():
        return None
    path = bundle_directory.with_name(bundle_directory.name + bundled_path.suffix)
    _link_or_copy_file(bundled_path, path)
    return StandaloneFile(path, bundled_path)


def _restore_standalone_files(source_run: Path, target_run: Path) -> None:
    """If `source_run` is in a downloaded bundle, copy its standalone files into `target_run`.

    download-artifact puts each one in the bundle, next to it, or in a directory next to it.
    """
    bundle_directory = source_run.parent
    if not (bundle_directory / INDEX_FILE).is_file():
        return
    download_directory = bundle_directory.parent
    for stored_name, stored_path in read_index(bundle_directory).standalone_files.items():
        name, bundled_path = Path(stored_name).name, Path(stored_path)
        directories = (bundle_directory, download_directory, download_directory / name)
        source = next(filter(Path.is_file, (directory / name for directory in directories)), None)
        target = target_run / bundled_path.name
        if source and bundled_path.parent.name == source_run.name and not target.exists():
            _link_or_copy_file(source, target)


def _link_or_copy_file(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError as error:
        logger.debug("copying instead of hard-linking: %s", error)
        shutil.copyfile(source, target)


def read_index(bundle_directory: Path) -> BundleIndex:
    return msgspec.json.decode((bundle_directory / INDEX_FILE).read_bytes(), type=BundleIndex)


def load_runs(
    bundle_directory: Path,
    workflow_name: str,
    run_id: int,
    links: ArtifactLinks,
    max_runs: int | None = None,
) -> list[RunToPublish]:
    """Summarize up to `max_runs` runs of a bundle that workflow run `run_id` created.

    Only the primary run gets the report and video URLs in `links`.
    """
    index = read_index(bundle_directory)
    runs = []
    for entry in index.runs[:max_runs]:
        directory = bundle_directory / Path(entry.directory).name
        key = run_summary.compute_run_key(workflow_name, entry.step_id)
        run_links = links
        if not entry.is_primary:
            run_links = ArtifactLinks(bundle_url=links.bundle_url, expiry_date=links.expiry_date)
        if is_finished(directory):
            run_manifest = manifest.load_manifest(directory)
            summary = run_summary.summarize_manifest(run_manifest, key, entry.name, run_links)
        else:
            summary = run_summary.summarize_unfinished_run(
                key, entry.name, run_links, index.is_cancelled
            )
        summary.run_order = run_id, index.attempt
        runs.append(RunToPublish(summary, directory))
    return runs
