"""Finds the pull request of a workflow run, from its event and never from an untrusted artifact."""

import logging
import os
import re

from testcam.errors import Fault
from testcam.github.api import ApiError, GitHubClient, PullRequest
from testcam.github.context import WorkflowContext

logger = logging.getLogger(__name__)


class OutdatedRunError(Fault):
    def __init__(self) -> None:
        super().__init__("outdated", "the pull request has a newer commit")


def find_pull_request(
    api: GitHubClient, context: WorkflowContext, number: int | None = None
) -> PullRequest:
    """Return pull request `number`, which defaults to the one of the event or the tested commit.

    Raise `Fault` if there is none, or if its head is no longer the tested commit.
    """
    if number := number or _get_number_from_event(context):
        pull = api.get_pull_request(number)
        if _is_run_outdated(api, context, pull):
            raise OutdatedRunError
        return pull
    if triggering_run := context.event.get("workflow_run"):
        # Search by branch, because the event's `pull_requests` is empty for a fork.
        owner = ((triggering_run.get("head_repository") or {}).get("owner") or {}).get("login")
        candidates = api.list_open_pull_requests(f"{owner}:{triggering_run['head_branch']}")
    else:
        candidates = api.list_pull_requests_for_commit(context.commit) if context.commit else []
    for pull in candidates:
        if pull.is_open and pull.head_commit == context.commit:
            return pull
    raise Fault("no-pull-request", "no open pull request has this commit as its head")


def _get_number_from_event(context: WorkflowContext) -> int | None:
    match context.event:
        case {"pull_request": {"number": int(number)}}:
            return number
        case {"issue": {"number": int(number), "pull_request": _}}:
            return number
        case {"merge_group": {"head_ref": str(ref)}}:
            match = re.search(r"/pr-(\d+)-[0-9a-f]+$", ref)
            return int(match[1]) if match else None
    return None


def _is_run_outdated(api: GitHubClient, context: WorkflowContext, pull: PullRequest) -> bool:
    """Return whether `context.commit` is an earlier version of `pull` than its current head."""
    # The merge queue tests a commit that is never the head.
    if context.commit in ("", pull.head_commit) or context.event_name == "merge_group":
        return False
    if context.event_name != "issue_comment":
        return True
    # An `issue_comment` job may check out the default branch or the pull request's merge commit.
    if context.commit == os.environ.get("GITHUB_SHA"):
        return False
    try:
        return pull.head_commit not in api.list_parent_commits(context.commit)
    except ApiError as error:
        if not error.is_access_denied:
            raise
        logger.debug("assuming that the job created commit %s itself: %s", context.commit, error)
        return False
