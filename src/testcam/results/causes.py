"""Ranks the errors that occurred during an attempt by how likely each is to explain its failure."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from testcam.manifest import CauseKind
from testcam.results.ids import normalize_ids
from testcam.storage.journal import CauseEvent

MAX_CAUSES = 10
#: From the most likely. A failed request often causes the exception that follows it.
_KIND_ORDER: tuple[CauseKind, ...] = ("crash", "request", "exception", "dialog", "log", "console")
_STATIC_ASSET = re.compile(
    r"\.(ico|png|jpe?g|gif|svg|webp|woff2?|ttf|map|webmanifest)$", re.IGNORECASE
)

#: Equal for two causes that differ only in an id or a count.
CauseFingerprint = tuple[CauseKind, str]


class RankedCause(NamedTuple):
    #: The last occurrence, with the `count` of all of them.
    cause: CauseEvent
    #: Whether passing tests had it too, or it is a request for an image or a font.
    is_common: bool
    #: The step during which it last occurred. None if that was before the first listed step.
    step_id: int | None


def compute_fingerprint(kind: CauseKind, text: str) -> CauseFingerprint:
    return kind, normalize_ids(text)


def rank_causes(
    occurrences: Iterable[tuple[CauseEvent, int | None]],
    common_fingerprints: Collection[CauseFingerprint],
) -> list[RankedCause]:
    """Merge `occurrences`, each with its step id, by fingerprint, and sort the likeliest first."""
    groups: dict[CauseFingerprint, list[tuple[CauseEvent, int | None]]] = defaultdict(list)
    for cause, step_id in occurrences:
        groups[compute_fingerprint(cause.kind, cause.text)].append((cause, step_id))
    ranked = []
    for fingerprint, group in groups.items():
        last, step_id = max(group, key=lambda occurrence: occurrence[0].t)
        is_asset = last.kind == "request" and bool(_STATIC_ASSET.search(last.text))
        merged = replace(last, count=sum(cause.count for cause, _ in group))
        ranked.append(RankedCause(merged, is_asset or fingerprint in common_fingerprints, step_id))
    ranked.sort(key=lambda r: (r.is_common, _KIND_ORDER.index(r.cause.kind), -r.cause.t))
    return ranked[:MAX_CAUSES]
