"""Recognizes clicks, drags, pinches, scrolls and typing in raw input events."""

import math

from msgspec.structs import replace

from testcam.manifest import Event
from testcam.storage.records import InputEvent, KeyEvent, PointerEvent, ScrollEvent, TypingEvent

#: A press that moves no further than this is a click.
DRAG_THRESHOLD_PX = 6
#: Scroll or key events of one kind that are closer than this are one gesture.
_MAX_BURST_INTERVAL_S = 0.6


class GestureRecognizer:
    """Turns input events into the manifest's events, in the raw recording's pixels."""

    def __init__(self) -> None:
        #: By finger id.
        self._active_presses: dict[int, Event] = {}
        self._is_pinching = False
        #: The kind and time of the last event that a burst could continue.
        self._burst: tuple[str, float] = ("", 0.0)

    def process_event(self, event: InputEvent, t_s: float) -> Event | None:
        """Return the gesture that `event` starts or completes. `t_s` is its time for the result."""
        t_s = round(t_s, 3)
        match event:
            case KeyEvent():
                self._burst = ("", t_s)
                return Event("key", t_s, label=event.label)
            case TypingEvent(phase="start"):
                self._burst = ("typing", t_s)
                return Event("typing", t_s)
            case TypingEvent(phase="key") if self._is_new_burst("typing", t_s):
                return Event("typing", t_s)
            case ScrollEvent() if self._is_new_burst(event.direction, t_s):
                return Event("scroll", t_s, event.x, event.y, label=event.direction)
            case PointerEvent():
                return self._process_pointer(event, t_s)
        return None

    def _is_new_burst(self, kind: str, t_s: float) -> bool:
        (last_kind, last_t_s), self._burst = self._burst, (kind, t_s)
        return kind != last_kind or t_s - last_t_s > _MAX_BURST_INTERVAL_S

    def _process_pointer(self, pointer: PointerEvent, t_s: float) -> Event | None:
        if pointer.phase == "down":
            self._burst = ("", t_s)
            self._active_presses[pointer.finger_id] = Event("click", t_s, pointer.x, pointer.y)
            self._is_pinching = len(self._active_presses) > 1
            return None
        press = self._active_presses.get(pointer.finger_id)
        if press is None or press.x is None or press.y is None:
            return None
        has_moved = math.hypot(pointer.x - press.x, pointer.y - press.y) > DRAG_THRESHOLD_PX
        if pointer.x >= 0 and (has_moved or press.kind == "drag"):
            press.kind, press.to_x, press.to_y = "drag", pointer.x, pointer.y
        if pointer.phase == "move":
            return None
        del self._active_presses[pointer.finger_id]
        if not self._is_pinching:
            return press
        return None if self._active_presses else replace(press, kind="pinch")


def format_step_title(gesture: Event) -> str:
    match gesture.kind:
        case "key":
            return f"Press {gesture.label}"
        case "scroll":
            return f"Scroll {gesture.label}"
        case "typing":
            return "Type"
    return gesture.kind.capitalize()
