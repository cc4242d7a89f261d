"""Determines how far a baseline's commit is from the pull request's base commit."""

import logging
import re

from testcam.github.api import ApiError, GitHubClient
from testcam.github.context import WorkflowContext
from testcam.github.run_summary import RunSummary

logger = logging.getLogger(__name__)

#: Each distinct commit costs one request.
_MAX_COMPARED_COMMITS = 4


def update_baseline_ages(
    runs: list[RunSummary], context: WorkflowContext, api: GitHubClient | None
) -> None:
    """Set `pull_base_commit` and `commits_behind_count` on each baseline that is not of the base.

    The count needs an `api` client with `contents: read`. Without one, it is None.
    """
    base_commit = context.base_commit
    if not re.fullmatch("[0-9a-f]{7,64}", base_commit):
        return
    counts_by_commit: dict[str, int | None] = {}
    for run in runs:
        baseline = run.baseline
        if not (baseline and baseline.commit) or base_commit.startswith(baseline.commit):
            continue
        commit = baseline.commit
        if api and commit not in counts_by_commit and len(counts_by_commit) < _MAX_COMPARED_COMMITS:
            counts_by_commit[commit] = _count_commits_behind(api, commit, base_commit)
        baseline.pull_base_commit = base_commit
        baseline.commits_behind_count = counts_by_commit.get(commit)


def _count_commits_behind(api: GitHubClient, commit: str, base_commit: str) -> int | None:
    try:
        return api.count_commits_behind(commit, base_commit)
    except ApiError as error:
        logger.debug("cannot compare %s with %s: %s", commit, base_commit, error)
        return None
