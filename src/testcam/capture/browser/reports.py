"""The events and results of the observer script. Lengths are in device-independent pixels."""

from typing import Literal

from msgspec import Struct

from testcam.capture.keys import make_key_event
from testcam.storage.journal import TargetState
from testcam.storage.records import InputEvent, PointerEvent, ScrollEvent

_KEY_NAMES = {"Enter": "Return", "Escape": "Esc", "ContextMenu": "Menu", "PrintScreen": "Print"}

Point = tuple[float, float]
#: Left, top, right and bottom.
Edges = tuple[float, float, float, float]


class ObserverEvent(
    Struct,
    rename={
        "epoch_s": "time",
        "screen_position": "screen",
        "client_position": "client",
        "is_in_top_frame": "top",
        "finger_id": "finger",
    },
):
    kind: Literal[
        # Input events.
        "down",
        "move",
        "up",
        "scroll",
        "key",
        # The test performed the action that `text` describes.
        "step",
        # The content of the document was replaced.
        "document-replaced",
        # The tab came to the front.
        "tab-visible",
        # The DOM changed after an idle period.
        "dom-change",
        # The frame has something to hide.
        "sensitive-content",
        # Content may have been shown and removed where the observer could not see it.
        "unobserved",
        # An input event is about to be handled, and a scan has just found nothing to hide.
        "scanned",
        # The frame is about to paint for the first time since `scanned`.
        "painting",
        # `text` must be treated as a secret from now on.
        "sensitive-text",
        # `text` is the value of a sensitive field that is still being typed.
        "partial-value",
        # `text` is a `--mask-selector` that is not valid CSS.
        "bad-selector",
    ]
    epoch_s: float
    screen_position: Point | None = None
    #: Relative to the page if `is_in_top_frame`, and otherwise to the frame that got the event.
    client_position: Point = (0, 0)
    is_in_top_frame: bool = True
    finger_id: int = 0
    direction: Literal["up", "down", "left", "right"] = "down"
    key: str = ""
    modifiers: list[str] = []
    text: str = ""

    def to_input_event(self, t: float, origin: Point, scale: float) -> InputEvent:
        """Convert to a record whose position is relative to `origin` and multiplied by `scale`."""
        x = y = -1
        if self.screen_position:
            x = round((self.screen_position[0] - origin[0]) * scale)
            y = round((self.screen_position[1] - origin[1]) * scale)
        match self.kind:
            case "down" | "move" | "up":
                return PointerEvent(t, self.kind, x, y, self.finger_id)
            case "scroll":
                return ScrollEvent(t, x, y, self.direction)
        key = _KEY_NAMES.get(self.key, self.key.removeprefix("Arrow"))
        return make_key_event(t, key, self.modifiers)


class MaskMeasurement(Struct, rename="camel"):
    """Where the sensitive elements of one frame were while a screenshot was captured."""

    has_sensitive_content: bool
    boxes: list[Edges]
    has_moving_masks: bool
    #: Whether the elements may also have been outside `boxes`.
    is_unreliable: bool
    has_moving_frames: bool
    #: The size of the frame's viewport.
    size: Point
    unreadable_boxes: list[Edges] = []


class UnreadableRegions(Struct):
    """The visible canvases, images, videos and embedded objects of one frame."""

    boxes: list[Edges]


class OpenDropdown(Struct):
    box: Edges | None
    options: list[str]


class PageFailureState(Struct, rename="camel"):
    #: When a driver last queried elements in this frame.
    query_epoch_s: float = 0
    #: The elements that it found.
    targets: list[Edges] = []
    occluder: Edges | None = None
    state: TargetState = ""
    is_off_screen: bool = False
    open_dropdown: OpenDropdown | None = None
