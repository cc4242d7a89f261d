"""A lock between jobs that edit the same text, since GitHub has no conditional update.

The lock is a reaction. Adding one is atomic: the first request gets 201, and later ones get 200.
"""

import contextlib
import logging
import random
import time
from collections.abc import Iterator

from testcam.github.api import TIMEOUT_S, ApiError, GitHubClient

logger = logging.getLogger(__name__)

#: All workflows react as the same user, and other tools use the eyes, rocket and thumb reactions.
_LOCK_REACTION = "laugh"
#: An edit takes a second or two, so a lock this old belongs to a job that has finished or died.
STALE_LOCK_AGE_S = 10.0 + TIMEOUT_S
ACQUIRE_TIMEOUT_S = 45.0
_INITIAL_BACKOFF_S, _MAX_BACKOFF_S = 0.5, 3.0


@contextlib.contextmanager
def acquire_edit_lock(api: GitHubClient, rest_path: str) -> Iterator[bool]:
    """Try to lock the comment or pull request at `rest_path`, and yield whether that succeeded."""
    try:
        reaction_id = _add_lock_reaction(api, rest_path)
    except ApiError as error:
        logger.debug("cannot lock %s: %s", rest_path, error)
        reaction_id = None
    try:
        yield reaction_id is not None
    finally:
        if reaction_id is not None:
            try:
                api.delete_reaction(rest_path, reaction_id)
            except ApiError as error:
                logger.debug("cannot unlock %s: %s", rest_path, error)


def _add_lock_reaction(api: GitHubClient, rest_path: str) -> int | None:
    """Poll until this job creates the reaction, and return its id. Return None on a timeout."""
    first_seen_times: dict[int, float] = {}
    backoff_s, deadline = _INITIAL_BACKOFF_S, time.monotonic() + ACQUIRE_TIMEOUT_S
    while (request_time := time.monotonic()) < deadline:
        reaction_id, is_new = api.add_reaction(rest_path, _LOCK_REACTION)
        if is_new:
            return reaction_id
        lock_age_s = request_time - first_seen_times.setdefault(reaction_id, time.monotonic())
        if lock_age_s > STALE_LOCK_AGE_S:
            api.delete_reaction(rest_path, reaction_id)
        elif not api.sleep_within_budget(random.uniform(backoff_s, 2 * backoff_s)):
            break
        backoff_s = min(backoff_s * 1.5, _MAX_BACKOFF_S)
    logger.debug("timed out waiting for the lock on %s", rest_path)
    return None
