"""Loads runs for `testcam publish`, from local directories that have no uploaded artifacts."""

import logging
import os
import re
import subprocess
import time
from pathlib import Path

from testcam import manifest
from testcam.errors import InvalidOptionError
from testcam.github import markdown
from testcam.github.comment_state import get_run_identity, merge_runs
from testcam.github.context import WorkflowContext
from testcam.github.run_summary import (
    ArtifactLinks,
    RunSummary,
    RunToPublish,
    compute_run_key,
    summarize_manifest,
)
from testcam.storage.run_discovery import find_run_directories

logger = logging.getLogger(__name__)

_REPOSITORY_PATTERN = re.compile(r"[\w.-]+/[\w.-]+")


def create_context(repository: str) -> WorkflowContext:
    """Return the context for `repository`, which defaults to GITHUB_REPOSITORY or git's origin.

    The context's `repository` is empty if none of the three is set.
    """
    repository = repository or os.environ.get("GITHUB_REPOSITORY") or _get_origin_repository()
    if repository and not _REPOSITORY_PATTERN.fullmatch(repository):
        raise InvalidOptionError("--repo: expected OWNER/NAME")
    return WorkflowContext.from_environment(repository)


def load_runs(paths: list[Path], context: WorkflowContext) -> list[RunToPublish]:
    """Summarize the runs in `paths`. Outside GitHub Actions, the current time is their order."""
    run_order = (context.run_id, context.attempt) if context.run_id else (0, int(time.time()))
    runs = []
    for directory in find_run_directories(paths):
        run_manifest = manifest.load_manifest(directory)
        key = compute_run_key(context.workflow, os.environ.get("GITHUB_JOB", ""), run_manifest.name)
        summary = summarize_manifest(run_manifest, key, run_manifest.name, ArtifactLinks())
        summary.run_order = run_order
        runs.append(RunToPublish(summary, directory))
    return runs


def render_dry_run(runs: list[RunToPublish], context: WorkflowContext) -> str:
    """Return the comment's visible text for `runs`, with local paths instead of artifact links."""
    runs_by_identity = {get_run_identity(run.summary): run for run in runs}

    def resolve_local_path(summary: RunSummary, file_name: str) -> str:
        path = runs_by_identity[get_run_identity(summary)].resolve_file(file_name)
        if path and path.is_relative_to(Path.cwd()):
            path = path.relative_to(Path.cwd())
        return str(path or "")

    summaries = merge_runs([run.summary for run in runs], "")
    return markdown.render_visible_text(
        summaries, context.repository_url, resolve_local_path=resolve_local_path
    )


def _get_origin_repository() -> str:
    """Return OWNER/NAME of git's `origin` remote, or an empty string if it is not on GitHub."""
    try:
        command = ["git", "remote", "get-url", "origin"]
        url = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    except OSError as error:
        logger.debug("cannot run git: %s", error)
        return ""
    match = re.search(rf"github\.com[:/]({_REPOSITORY_PATTERN.pattern}?)(\.git)?/?$", url)
    return match[1] if match else ""
