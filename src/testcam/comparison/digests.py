"""The digests that stand for text in a baseline, so that no text of one run appears in another."""

import hashlib
import re
from collections.abc import Callable
from typing import NamedTuple

from testcam.results.ids import normalize_ids
from testcam.storage.journal import CauseEvent


def hash_text(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


class DigestScheme(NamedTuple):
    """How one version of the baseline format normalizes text before it hashes it."""

    normalize_step_title: Callable[[str], str]
    normalize_cause_text: Callable[[str], str]

    def hash_step_title(self, title: str) -> str:
        return hash_text(self.normalize_step_title(title))

    def hash_cause(self, cause: CauseEvent) -> str:
        return hash_text(f"{cause.kind} {self.normalize_cause_text(cause.text)}")


#: By format version. A digest cannot be migrated, so a released scheme never changes.
DIGEST_SCHEMES = {
    1: DigestScheme(
        lambda title: re.sub(r"[0-9a-f-]*\d[0-9a-f-]*", "0", title),
        lambda text: re.sub(r"(?i)(?<=.)\b[0-9a-f-]*\d[0-9a-f-]*\b", "0", text),
    ),
    2: DigestScheme(normalize_ids, normalize_ids),
}
