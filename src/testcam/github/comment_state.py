"""The comment's state: its runs, serialized in an HTML comment so that other jobs can merge theirs.

A comment may have been written by an earlier version, so the keys of `RunSummary` never change.
"""

import base64
import logging
import re
import zlib
from collections.abc import Hashable, Iterable

import msgspec

from testcam.github.run_summary import RunSummary

logger = logging.getLogger(__name__)

_MAX_DECOMPRESSED_BYTES = 4 << 20
_STATE_PATTERN = re.compile(r"<!-- testcam-state:([A-Za-z0-9+/=]*) -->")


def encode_state(runs: list[RunSummary]) -> str:
    encoded = base64.b64encode(zlib.compress(msgspec.json.encode(runs))).decode()
    return f"<!-- testcam-state:{encoded} -->"


def decode_state(body: str) -> list[RunSummary]:
    """Return the runs stored in `body`, or an empty list if its state is missing or corrupt."""
    if not (match := _STATE_PATTERN.search(body)):
        return []
    try:
        compressed = base64.b64decode(match[1])
        data = zlib.decompressobj().decompress(compressed, _MAX_DECOMPRESSED_BYTES)
        return msgspec.json.decode(data, type=list[RunSummary])
    except (ValueError, RecursionError, zlib.error) as error:
        logger.debug("ignoring the comment's corrupt state: %s", error)
        return []


def get_run_identity(run: RunSummary) -> Hashable:
    """Return a value that is equal only for copies of `run`.

    `run.key` is not enough: if a reusable workflow is called twice, two runs of one attempt have
    the same key.
    """
    workflow_run_id, _ = run.run_order
    return (
        run.key,
        run.head_commit,
        run.run_order,
        run.links.bundle_url,
        run.start_time if workflow_run_id else "",
    )


def merge_runs(runs: Iterable[RunSummary], head_commit: str) -> list[RunSummary]:
    """Return the `runs` of `head_commit` that have the highest `run_order` for their key.

    Of two runs with the same identity, the later one in `runs` is kept.
    """
    current_runs = [run for run in runs if run.head_commit == head_commit]
    newest_order_by_key: dict[str, tuple[int, int]] = {}
    for run in current_runs:
        order = newest_order_by_key.get(run.key, run.run_order)
        newest_order_by_key[run.key] = max(order, run.run_order)
    runs_by_identity = {
        get_run_identity(run): run
        for run in current_runs
        if run.run_order == newest_order_by_key[run.key]
    }
    return sorted(runs_by_identity.values(), key=lambda run: (run.name, run.key, run.start_time))
