"""Downloads the bundles that a workflow run's jobs uploaded.

A fork may have created them, so their names, sizes and contents are untrusted.
"""

import re
import tempfile
import urllib.request
import zipfile
import zlib
from pathlib import Path
from typing import IO

from testcam import manifest
from testcam.errors import Fault
from testcam.github import bundle, media, workflow
from testcam.github.api import ApiError, Artifact, GitHubClient
from testcam.github.comment_state import merge_runs
from testcam.github.context import WorkflowContext
from testcam.github.run_summary import ArtifactLinks, RunToPublish

MAX_ARTIFACT_BYTES = 1_000_000_000
MAX_UNPACKED_BYTES = 200_000_000
_MAX_BUNDLES = 256
_MAX_RUNS_PER_BUNDLE = 50
_MAX_FILES_PER_BUNDLE = 2000
_DOWNLOAD_TIMEOUT_S = 30
#: The only zip members that are extracted. No match can be a path outside the target directory.
_ALLOWED_MEMBER_PATTERN = re.compile(
    rf"{re.escape(bundle.INDEX_FILE)}|\w[\w-]*/(manifest\.json|[\w-]+\.(webp|mp4)|clips/[\w-]+\.(webp|mp4))",
    re.ASCII,
)
_INVALID_BUNDLE_ERRORS = (
    Fault,
    OSError,
    ValueError,
    RuntimeError,
    OverflowError,
    zipfile.BadZipFile,
    zlib.error,
)


def download_runs(
    api: GitHubClient,
    context: WorkflowContext,
    download_directory: Path,
    include_videos: bool = False,
) -> list[RunToPublish]:
    """Extract the workflow run's bundles into `download_directory`, and return their runs.

    With `include_videos`, also download the main video of a bundle that has a run without
    failures, since such a run has no clip to show. An invalid bundle is skipped with a warning.
    """
    artifacts = _list_testcam_artifacts(api, context.run_id)
    # Standalone files have an extension, and bundles have none.
    bundle_names = [name for name in artifacts if "." not in name][:_MAX_BUNDLES]
    runs: list[RunToPublish] = []
    for name in bundle_names:
        directory = download_directory / str(artifacts[name].id)
        links = _build_links(name, artifacts, context)
        try:
            _download_bundle(api, artifacts[name], directory)
            bundled_runs = bundle.load_runs(
                directory, context.workflow, context.run_id, links, _MAX_RUNS_PER_BUNDLE
            )
            runs += bundled_runs
            video = artifacts.get(f"{name}.mp4")
            if include_videos and video and not all(run.summary.failures for run in bundled_runs):
                _download_video(api, video, directory)
        except _INVALID_BUNDLE_ERRORS as error:
            workflow.emit_annotation("warning", "testcam", f"Artifact {name} was left out: {error}")
    for run in runs:
        run.summary.commit = context.commit or run.summary.commit
    # A job that was re-run has uploaded one bundle for each attempt.
    newest_ids = {id(summary) for summary in merge_runs((run.summary for run in runs), "")}
    return [run for run in runs if id(run.summary) in newest_ids]


def _list_testcam_artifacts(api: GitHubClient, run_id: int) -> dict[str, Artifact]:
    """Return the artifacts that testcam uploaded in workflow run `run_id`, by name."""
    try:
        artifacts = api.list_artifacts(run_id)
    except ApiError as error:
        if error.is_access_denied:
            raise Fault("github", f"the token needs `actions: read` ({error})") from None
        raise
    return {
        artifact.name: artifact
        for artifact in artifacts
        if artifact.name.startswith(bundle.ARTIFACT_PREFIX)
    }


def _build_links(
    bundle_name: str, artifacts: dict[str, Artifact], context: WorkflowContext
) -> ArtifactLinks:
    """Return the URLs of the bundle `bundle_name`, and of its standalone report and video."""

    def find_url(*suffixes: str) -> str:
        for suffix in suffixes:
            if artifact := artifacts.get(bundle_name + suffix):
                return f"{context.run_url}/artifacts/{artifact.id}"
        return ""

    return ArtifactLinks(
        report_url=find_url(".html"),
        video_url=find_url(".mp4", ".webm", ".gif"),
        bundle_url=find_url(""),
        expiry_date=artifacts[bundle_name].expiry_date,
    )


def _download_bundle(api: GitHubClient, artifact: Artifact, directory: Path) -> None:
    if artifact.size_bytes > MAX_ARTIFACT_BYTES:
        raise ValueError("its size is over the limit of 1 GB")
    with tempfile.TemporaryFile() as file:
        _download_artifact(api, artifact, file, MAX_ARTIFACT_BYTES)
        with zipfile.ZipFile(file) as archive:
            _extract_allowed_members(archive, directory)


def _download_video(api: GitHubClient, artifact: Artifact, bundle_directory: Path) -> None:
    """Download a standalone video to its original path in `bundle_directory`.

    It was uploaded without a zip, so the download is the video itself.
    """
    path = bundle.read_index(bundle_directory).standalone_files.get(artifact.name, "")
    if _ALLOWED_MEMBER_PATTERN.fullmatch(path) and artifact.size_bytes <= media.MAX_FILE_BYTES:
        with (bundle_directory / path).open("wb") as file:
            _download_artifact(api, artifact, file, media.MAX_FILE_BYTES)


def _download_artifact(
    api: GitHubClient, artifact: Artifact, file: IO[bytes], max_bytes: int
) -> None:
    """Write `artifact` to `file`, and stop after the first block that exceeds `max_bytes`."""
    # The URL is signed and belongs to another host, which must not receive the token.
    url = api.get_download_url(artifact)
    with urllib.request.urlopen(url, timeout=_DOWNLOAD_TIMEOUT_S) as response:
        while file.tell() <= max_bytes and (block := response.read(1 << 20)):
            file.write(block)


def _extract_allowed_members(archive: zipfile.ZipFile, directory: Path) -> None:
    """Extract up to `MAX_UNPACKED_BYTES` into `directory`. Videos have the lowest priority."""
    remaining_bytes = MAX_UNPACKED_BYTES
    members = [
        member
        for member in archive.infolist()
        if _ALLOWED_MEMBER_PATTERN.fullmatch(member.filename)
    ]
    members.sort(key=lambda member: member.filename.endswith(".mp4"))
    for member in members[:_MAX_FILES_PER_BUNDLE]:
        is_json = member.filename.endswith(".json")
        max_bytes = manifest.MAX_BYTES if is_json else media.MAX_FILE_BYTES
        if member.file_size <= min(max_bytes, remaining_bytes):
            remaining_bytes -= member.file_size
            archive.extract(member, directory)
