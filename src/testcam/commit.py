"""Determines which commit a run tests. Every run imports this at startup, so keep it light."""

import json
import logging
import os
import subprocess
from typing import Any

logger = logging.getLogger(__name__)


def read_workflow_event() -> dict[str, Any]:
    """Return the payload of the event that triggered the workflow. Empty outside GitHub Actions."""
    if not (path := os.environ.get("GITHUB_EVENT_PATH")):
        return {}
    try:
        with open(path, "rb") as file:
            event = json.load(file)
    except (OSError, ValueError) as error:
        logger.debug("cannot read GITHUB_EVENT_PATH: %s", error)
        return {}
    return event if isinstance(event, dict) else {}


def get_tested_commit() -> str:
    """Return the SHA that reviewers see for the code under test. Empty if it is unknown."""
    match read_workflow_event():
        # For this event, GITHUB_SHA is a merge commit that reviewers never see.
        case {"pull_request": {"head": {"sha": str(sha)}}}:
            return sha
        # For these two, GITHUB_SHA is the default branch's head, whatever the job checks out.
        case {"workflow_run": {"head_sha": str(sha)}}:
            return sha
        case {"issue": {"pull_request": _}}:
            return _get_checked_out_commit()
    return os.environ.get("GITHUB_SHA") or _get_checked_out_commit()


def _get_checked_out_commit() -> str:
    try:
        return subprocess.check_output(
            ["git", "rev-parse", "HEAD"],
            text=True,
            timeout=2,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ).strip()
    except (OSError, subprocess.SubprocessError) as error:
        logger.debug("cannot determine the checked-out commit: %s", error)
        return ""
