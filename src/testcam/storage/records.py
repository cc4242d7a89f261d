"""The records of a raw recording. Times are seconds since the run started, on the monotonic clock.

Records are stored as arrays, so a new field goes last and has a default.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from testcam.geometry import Box
from testcam.manifest import StopReason
from testcam.ownership import Owner

FORMAT_VERSION = 2
#: The largest ratio of the screen that a periodic change can have: a big spinner, but no dialog.
MAX_SMALL_CHANGE_RATIO = 0.015
#: Typing has ended after a pause this long. A live render waits as long to learn of it.
TYPING_PAUSE_S = 3.0
#: Sources tick twice a second, so a longer interval with no record means that capture stalled.
MIN_CAPTURE_GAP_S = 1.25


class RecordingHeader(Struct, frozen=True, rename={"worker_id": "lane", "start_t": "start"}):
    """`take.json`."""

    source: str
    name: str
    #: The display or device, and the worker that owns it.
    screen: str = ""
    worker_id: str = ""
    #: When capture began.
    start_t: float = 0.0

    @property
    def owner(self) -> Owner:
        return Owner(self.worker_id, self.screen)


class TimedRecord(Struct, array_like=True, tag=True, frozen=True, gc=False):
    t: float


class Patch(Struct, array_like=True, frozen=True, gc=False):
    box: Box
    codec: Literal["lz4", "jpeg"]
    size_bytes: int


class RegionThumbnail(Struct, array_like=True, frozen=True, gc=False):
    """What a small change looks like: the mean colours of square cells in and around it."""

    #: Of a cell, in pixels.
    cell_size: int
    #: Counts cells from the screen's corner.
    cell_box: Box
    #: Blue, green and red for each cell, row by row.
    colors: bytes


class Frame(TimedRecord, frozen=True, tag="Frame"):
    """A change of the screen. The pixels of its patches follow it in the file."""

    width: int
    height: int
    #: Around the windows in use. None on an empty screen.
    content_box: Box | None
    #: Empty where the pixels differ by no more than a codec's noise.
    changes: tuple[Box, ...]
    patches: tuple[Patch, ...] = ()
    #: One for each change, where all are small.
    thumbnails: tuple[RegionThumbnail, ...] = ()
    #: The parts that were painted over before they were stored.
    masked_boxes: tuple[Box, ...] = ()
    #: A JPEG as it arrived. `changes` holds the whole screen until a reader has compared it.
    is_raw_jpeg: bool = False


class VideoPacket(TimedRecord, frozen=True, tag="Packet"):
    """One frame of a device's own H.264, which follows it in the file."""


class PointerEvent(TimedRecord, frozen=True, tag="Pointer"):
    phase: Literal["move", "down", "up"]
    x: int
    y: int
    #: 0 for the mouse; fingers count from 1.
    finger_id: int = 0


class ScrollEvent(TimedRecord, frozen=True, tag="Scroll"):
    x: int
    y: int
    direction: Literal["up", "down", "left", "right"]


class KeyEvent(TimedRecord, frozen=True, tag="Key"):
    """A chord or a named key. Never a character that was typed."""

    label: str


class TypingEvent(TimedRecord, frozen=True, tag="Typing"):
    """Sources report each "key". Only a "start" and an "end" are stored, and the timeline inserts
    "beat" events between them.
    """

    phase: Literal["key", "start", "end", "beat"] = "key"
    #: Of an end, which is written later than the last key: about how long the typing went on.
    duration_s: float = 0.0


class PageChange(TimedRecord, frozen=True, tag="NewPage"):
    """The page was replaced, so the pointer's ripples and trails end."""


class FailureTarget(TimedRecord, frozen=True, tag="Focus"):
    """At a failure: the elements that the test last looked for, and what lies over the only one."""

    #: Empty if all of them are outside the frame.
    boxes: tuple[Box, ...]
    occluder_box: Box | None = None


class Tick(TimedRecord, frozen=True, tag="Tick"):
    """Capture was alive, and no later record has an earlier time."""


class RecordingEnd(TimedRecord, frozen=True, tag="End"):
    reason: StopReason


InputEvent = PointerEvent | ScrollEvent | KeyEvent | TypingEvent
#: What a source knows about the page. It gives the cut no reason to keep its time.
PageAnnotation = PageChange | FailureTarget
Record = Frame | VideoPacket | InputEvent | PageAnnotation | Tick | RecordingEnd


def filter_masked_input(
    event: PointerEvent | ScrollEvent, masks: tuple[Box, ...]
) -> list[PointerEvent | ScrollEvent]:
    """Drop `event` if it is inside `masks`, since presses on a keypad would reveal what is masked.

    A release is kept, without its position.
    """
    if not any(mask.contains_point(event.x, event.y) for mask in masks):
        return [event]
    is_release = isinstance(event, PointerEvent) and event.phase == "up"
    return [replace(event, x=-1, y=-1)] if is_release else []
