"""Merges a job's runs into those that the pull request already shows, without losing an update.

Concurrent edits can overwrite each other. There are two safeguards, and either is sufficient. A job
holds a lock while it edits, if its token may add reactions. After an edit, it reads the revision
history and restores any run that it overwrote.
"""

import contextlib
import itertools
import logging
import random
from dataclasses import dataclass, replace

from testcam.errors import Fault
from testcam.github import markdown
from testcam.github.api import ApiError, GitHubClient, PullRequest
from testcam.github.comment_state import decode_state, get_run_identity, merge_runs
from testcam.github.context import WorkflowContext
from testcam.github.destinations import (
    CommentDestination,
    DescriptionDestination,
    Destination,
    PostedText,
)
from testcam.github.edit_lock import acquire_edit_lock
from testcam.github.pull_request import OutdatedRunError
from testcam.github.run_summary import RunSummary

logger = logging.getLogger(__name__)

_MAX_EDITS = 8


@dataclass(frozen=True)
class EditResult:
    url: str
    #: The runs of all jobs that the destination now shows.
    runs: list[RunSummary]


class PullRequestEditor:
    """Posts runs to `pull`. `destination` is "comment" or "description"."""

    def __init__(
        self, api: GitHubClient, context: WorkflowContext, pull: PullRequest, destination: str
    ) -> None:
        self._api, self._context, self._pull = api, context, pull
        login = api.get_login()
        self._destination: Destination = (
            DescriptionDestination(api, pull)
            if destination == "description"
            else CommentDestination(api, pull, login)
        )
        # The lock adds and deletes a reaction, which must not happen to a person's own reactions.
        self._can_lock = login.endswith("[bot]")
        self._latest_head_commit = pull.head_commit
        self._checked_head_commits = {pull.head_commit}
        #: The runs decoded from every text and revision read so far.
        self._known_runs: list[RunSummary] = []
        self._has_written = False
        #: Whether an edit had neither the lock nor the revision history.
        self.has_unprotected_edit = False

    def has_posted(self) -> bool:
        """Return whether any job has already posted to the destination."""
        return bool(self._destination.read().text)

    def post_runs(self, own_runs: list[RunSummary]) -> EditResult:
        """Add `own_runs` to the destination. Raise `OutdatedRunError` if the head has moved."""
        attempts = itertools.count(1)
        while True:
            try:
                return self._edit_until_consistent(own_runs)
            except ApiError as error:
                # Each attempt starts with a new read: other jobs write during the backoff, and the
                # failed write may have taken effect.
                if not self._api.wait_for_retry(error, next(attempts)):
                    raise

    def _edit_until_consistent(self, own_runs: list[RunSummary]) -> EditResult:
        """Edit until the destination contains `own_runs` and every other current run."""
        posted = self._destination.read()
        for _ in range(_MAX_EDITS):
            expected_runs = self._merge_known_runs(posted, own_runs)
            if self._has_written and _contains_runs(posted, expected_runs):
                for duplicate in posted.duplicate_comments:
                    self._api.delete_comment(self._pull, duplicate)
                if self._is_outdated:
                    raise OutdatedRunError
                return EditResult(posted.url, expected_runs)
            posted = self._edit_once(posted, own_runs)
        raise Fault("github", f"other jobs overwrote this job's result {_MAX_EDITS} times")

    def _edit_once(self, posted: PostedText, own_runs: list[RunSummary]) -> PostedText:
        """Write `own_runs`, merged with those in `posted`, and return the resulting contents."""
        with contextlib.ExitStack() as stack:
            has_lock = False
            if self._can_lock and posted.rest_path:
                has_lock = stack.enter_context(acquire_edit_lock(self._api, posted.rest_path))
                posted = self._destination.read()
            runs = self._merge_known_runs(posted, own_runs)
            text = markdown.render_comment(
                runs, self._context.repository_url, posted.max_characters
            )
            if text != posted.text:
                self._destination.write(text)
            self._has_written = True
        revisions = self._list_revisions_after(posted, has_lock) if posted.node_id else []
        self._known_runs += [run for revision in revisions for run in decode_state(revision)]
        if revisions[-1:] == [text]:
            return replace(posted, text=text)
        return self._destination.read()

    def _list_revisions_after(self, posted: PostedText, had_lock: bool) -> list[str]:
        """List testcam's section of each revision that is newer than `posted`, oldest first.

        If the history is unavailable, return an empty list. Unless `had_lock`, the edit was then
        unprotected.
        """
        try:
            revisions = self._api.list_revisions(posted.node_id)
        except ApiError as error:
            logger.debug("cannot read the revision history: %s", error)
            # Outside GitHub Actions there are no concurrent jobs.
            if self._context.run_id and not had_lock:
                self.has_unprotected_edit = True
                # Let a concurrent edit complete, so that the next read shows if it overwrote ours.
                self._api.sleep_within_budget(random.uniform(1, 2))
            return []
        sections = (markdown.split_section(revision)[1] for revision in reversed(revisions))
        return [*itertools.takewhile(lambda section: section != posted.text, sections)][::-1]

    def _merge_known_runs(self, posted: PostedText, own_runs: list[RunSummary]) -> list[RunSummary]:
        """Return the runs to show: those of the latest head in `posted`, `own_runs` and history.

        An outdated job raises `OutdatedRunError`, unless it has already written and so may have
        to restore the newer commit's runs.
        """
        texts = [posted.text, *(duplicate.body for duplicate in posted.duplicate_comments)]
        self._known_runs += [run for text in texts for run in decode_state(text)]
        self._refresh_head_commit()
        runs = merge_runs([*self._known_runs, *own_runs], self._latest_head_commit)
        if self._is_outdated and not (self._has_written and runs):
            raise OutdatedRunError
        return runs

    @property
    def _is_outdated(self) -> bool:
        return self._latest_head_commit != self._pull.head_commit

    def _refresh_head_commit(self) -> None:
        """Fetch the pull request's head if a known run has a head commit that was not seen before.

        Either that run or this job is outdated, and only the current head shows which.
        """
        commits = {run.head_commit for run in self._known_runs} - self._checked_head_commits
        if commits:
            self._latest_head_commit = self._api.get_pull_request(self._pull.number).head_commit
            self._checked_head_commits |= commits


def _contains_runs(posted: PostedText, runs: list[RunSummary]) -> bool:
    return {*map(get_run_identity, runs)} <= {*map(get_run_identity, decode_state(posted.text))}
