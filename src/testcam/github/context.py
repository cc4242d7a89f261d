"""The current repository, workflow run and triggering event, read from the runner's variables."""

import logging
import os
import re
import subprocess
from dataclasses import dataclass
from typing import Any

from testcam.commit import get_tested_commit, read_workflow_event

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkflowContext:
    repository: str
    server_url: str
    api_url: str
    event_name: str
    event: dict[str, Any]
    #: These three describe the workflow run that recorded. For a `workflow_run` event, that is the
    #: triggering run and not the current one. `run_id` is 0 outside GitHub Actions.
    run_id: int
    attempt: int
    workflow: str
    #: The commit that was tested. Empty outside GitHub Actions.
    commit: str

    @classmethod
    def from_environment(cls, repository: str = "") -> "WorkflowContext":
        """Read the `GITHUB_*` variables. A non-empty `repository` overrides GITHUB_REPOSITORY."""
        env, event = os.environ, read_workflow_event()
        triggering_run = event.get("workflow_run") or {}
        run_id = int(triggering_run.get("id") or env.get("GITHUB_RUN_ID") or 0)
        return cls(
            repository=repository or env.get("GITHUB_REPOSITORY", ""),
            server_url=env.get("GITHUB_SERVER_URL", "https://github.com"),
            api_url=env.get("GITHUB_API_URL", "https://api.github.com"),
            event_name=env.get("GITHUB_EVENT_NAME", ""),
            event=event,
            run_id=run_id,
            attempt=int(triggering_run.get("run_attempt") or env.get("GITHUB_RUN_ATTEMPT") or 1),
            workflow=triggering_run.get("name") or env.get("GITHUB_WORKFLOW", ""),
            commit=get_tested_commit() if run_id else "",
        )

    @property
    def repository_url(self) -> str:
        return f"{self.server_url}/{self.repository}" if self.repository else ""

    @property
    def run_url(self) -> str:
        return f"{self.repository_url}/actions/runs/{self.run_id}" if self.run_id else ""

    @property
    def is_fork_run(self) -> bool:
        """Whether a fork's pull request triggered the run. Its token is then always read-only."""
        head = (self.event.get("pull_request") or {}).get("head") or {}
        head_repository = (head.get("repo") or {}).get("full_name")
        return self.event_name == "pull_request" and head_repository != self.repository

    @property
    def merge_parent_commit(self) -> str:
        """The first parent of the pull request's merge commit. Empty if that is not checked out."""
        merge_commit = os.environ.get("GITHUB_SHA", "")
        if self.event_name != "pull_request" or not re.fullmatch("[0-9a-f]{40,64}", merge_commit):
            return ""
        # In a shallow clone, only the raw commit object lists the parents.
        command = ["git", "cat-file", "commit", merge_commit]
        try:
            commit_object = subprocess.run(command, capture_output=True, timeout=5).stdout
        except (OSError, subprocess.SubprocessError) as error:
            logger.debug("cannot read merge commit %s: %s", merge_commit, error)
            return ""
        header = commit_object.partition(b"\n\n")[0].decode(errors="replace")
        parents: list[str] = re.findall(r"^parent ([0-9a-f]+)$", header, re.MULTILINE)
        return parents[0] if parents[1:] == [self.commit] else ""

    @property
    def base_commit(self) -> str:
        """The commit on top of which the change was tested. Empty if unknown."""
        match self.event:
            case {"pull_request": {"base": {"sha": str(sha)}}}:
                # The event's base may be older than the merge commit's parent.
                return self.merge_parent_commit or sha
            case {"merge_group": {"base_sha": str(sha)}}:
                return sha
            case {"workflow_run": {"pull_requests": [{"base": {"sha": str(sha)}}]}}:
                return sha
        return ""
