"""The stored format: `index.json` has every verdict, and `pictures` has snapshots of the passes.

It contains no text from a test. Titles and causes are only compared, so digests stand for them.
"""

import zlib
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from testcam.comparison.digests import DIGEST_SCHEMES, DigestScheme, hash_text
from testcam.comparison.snapshots import StepSnapshots
from testcam.geometry import Box
from testcam.manifest import Status
from testcam.options.table import Options

#: In a run's directory.
DIRECTORY_NAME = "baseline"
IMAGES_FILE = "pictures"
VERSION = 2
DIGEST_SCHEME = DIGEST_SCHEMES[VERSION]
MAX_INDEX_BYTES, MAX_IMAGES_BYTES = 10_000_000, 40_000_000

#: A flaky or skipped test is `unclear`: it is known, but says nothing about blame.
Outcome = Literal["passed", "failed", "unclear"]


class BlobRef(NamedTuple):
    """A byte range of `IMAGES_FILE`."""

    offset: int
    size: int
    crc: int

    @classmethod
    def from_bytes(cls, data: bytes, offset: int) -> "BlobRef":
        return cls(offset, len(data), zlib.crc32(data))


class PackedPass(Struct, array_like=True):
    #: Its snapshots have no `jpeg`. Those are separate blobs, since tests share many of them.
    step_snapshots: StepSnapshots
    jpegs: list[BlobRef]


class StoredPass(Struct, array_like=True):
    #: The raw recording's source, and the digest of its name.
    source: str
    screen_digest: str
    blob: BlobRef


class StoredTest(Struct, array_like=True):
    """All the tests that have one title."""

    title_digest: str
    outcome: Outcome
    test_count: int = 1
    cause_digests: list[str] = []
    passes: list[StoredPass] = []


class MaskSettings(
    Struct, frozen=True, rename={"selector_digests": "selectors", "window_digest": "window"}
):
    """What a run was asked to mask."""

    masks: tuple[Box, ...] = ()
    selector_digests: tuple[str, ...] = ()
    auto_mask: bool = False
    window_digest: str = ""

    @classmethod
    def from_options(cls, options: Options) -> "MaskSettings":
        return cls(
            options.mask,
            tuple(map(hash_text, options.mask_selector)),
            options.auto_mask and options.browser_hooks and options.target == "x11",
            options.window and hash_text(options.window),
        )


class BaselineIndex(Struct, rename={"run_outcome": "ending", "mask_settings": "hiding"}):
    version: int
    commit: str
    #: After "failed" the run may have left tests out, and after "cut" it has.
    run_outcome: Literal["passed", "failed", "cut"]
    mask_settings: MaskSettings
    #: In the order in which they began.
    tests: list[StoredTest]

    @property
    def digest_scheme(self) -> DigestScheme:
        return DIGEST_SCHEMES[self.version]


def derive_outcome(statuses: Iterable[Status | None]) -> Outcome:
    """Return the outcome of all attempts with one title. An interrupted one has the status None."""
    match [*set(statuses)]:
        case ["passed"]:
            return "passed"
        case ["failed"]:
            return "failed"
    return "unclear"
