"""The intervals in which a device's display had its initial layout, so that a rectangle was valid.

A mask that is given to `testcam render` holds only then. At other times the whole frame is masked.
"""

import bisect
import logging
from pathlib import Path

import msgspec

from testcam.storage.directories import RawRecording, write_atomically

logger = logging.getLogger(__name__)

TimeSpan = tuple[float, float]


def _get_path(raw_recording: RawRecording) -> Path:
    return raw_recording.path / "steady.json"


def write_stable_spans(raw_recording: RawRecording, spans: list[TimeSpan]) -> None:
    write_atomically(_get_path(raw_recording), msgspec.json.encode(spans))


class StableSpans:
    """A raw recording without this file has a screen that cannot rotate."""

    def __init__(self, raw_recording: RawRecording) -> None:
        self._is_always_stable = not _get_path(raw_recording).exists()
        try:
            spans = msgspec.json.decode(_get_path(raw_recording).read_bytes(), type=list[TimeSpan])
        except (OSError, ValueError, RecursionError) as error:
            if not self._is_always_stable:
                logger.warning("cannot read the stable spans: %s", error)
            spans = []
        #: The start and end times of the spans, alternating.
        self.boundary_times = sorted(t for span in spans for t in span)

    def is_stable_at(self, t: float) -> bool:
        return self._is_always_stable or bisect.bisect_right(self.boundary_times, t) % 2 == 1
