"""The layers that can be drawn over a frame. Points are in the raw recording's pixels."""

from typing import Literal

from msgspec import Struct

from testcam.geometry import Box

Point = tuple[int, int]


class _Layer(Struct, frozen=True, gc=False):
    pass


class Cursor(_Layer, frozen=True):
    position: Point
    opacity: float
    is_pressed: bool


class TouchPoint(_Layer, frozen=True):
    position: Point
    opacity: float


class Ripple(_Layer, frozen=True):
    position: Point
    progress: float


class Trail(_Layer, frozen=True):
    points: tuple[Point, ...]
    opacity: float
    #: A drag is a solid line. Plain movement is a faint one that thins towards its start.
    is_drag: bool


class ScrollIndicator(_Layer, frozen=True):
    position: Point
    direction: Literal["up", "down", "left", "right"]
    opacity: float


class KeyBadges(_Layer, frozen=True):
    labels: tuple[tuple[str, float], ...]


class Label(_Layer, frozen=True):
    text: str
    is_capture_gap: bool
    opacity: float


class Caption(_Layer, frozen=True):
    text: str
    has_failed: bool


class TimestampOverlay(_Layer, frozen=True):
    text: str


class StepBar(_Layer, frozen=True):
    """The line under a clip's headline."""

    text: str = ""
    #: Such as `3/9`.
    counter_text: str = ""
    elapsed_text: str = ""
    has_failed: bool = False


class CauseList(_Layer, frozen=True):
    lines: tuple[str, ...]
    #: At the bottom, unless that would hide what failed.
    is_at_top: bool = False


class Popup(_Layer, frozen=True):
    """A dialog, or the list of the control at `box`."""

    kind: str
    lines: tuple[str, ...]
    box: Box | None


class Outline(_Layer, frozen=True):
    box: Box
    #: Whether it is around what covers the element, and not around the element.
    is_occluder: bool


class Zoom(_Layer, frozen=True):
    """Only the part `box` of the frame is shown."""

    box: Box


Layer = (
    StepBar
    | CauseList
    | Popup
    | Outline
    | Zoom
    | Cursor
    | TouchPoint
    | Ripple
    | Trail
    | ScrollIndicator
    | KeyBadges
    | Label
    | Caption
    | TimestampOverlay
)


def compute_opacity(video_t: float, start_t: float, end_t: float, fade_s: float = 0.1) -> float:
    """Return the opacity, from 0 to 1, at `video_t` of a layer that lasts from `start_t` to
    `end_t`.
    """
    return round(
        max(0.0, min(1.0, (video_t - start_t) / fade_s + 0.5, (end_t - video_t) / fade_s)), 2
    )
