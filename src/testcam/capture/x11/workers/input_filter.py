"""Selects, from all input on a shared display, the events that went to one worker's windows."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from testcam.geometry import Box
from testcam.storage.records import InputEvent, PointerEvent, ScrollEvent

_MAX_LAYOUT_COUNT = 1000


class WindowLayout(NamedTuple):
    """The real screen from the time `t` on."""

    t: float
    #: From the top down: each window's box, and whether it is in the worker's recording.
    windows: tuple[tuple[Box, bool], ...]
    #: Whether such a window has the keyboard focus. None if the focus follows the pointer.
    has_focus: bool | None

    def is_recorded_at(self, x: float, y: float) -> bool:
        return next((is_shown for box, is_shown in self.windows if box.contains_point(x, y)), False)


class InputFilter:
    """Input is read in batches, so each event is judged by the layout at its own time."""

    def __init__(self, pointer_position: tuple[float, float]) -> None:
        self._layouts = deque([WindowLayout(0, (), False)], _MAX_LAYOUT_COUNT)
        self._pointer_position = pointer_position
        #: While a button is down: whether it was pressed in a recorded window, which has the grab.
        self._is_drag_recorded: bool | None = None

    def add_layout(self, layout: WindowLayout) -> None:
        self._layouts.append(layout)

    def filter_events(self, events: Iterable[InputEvent]) -> Iterator[InputEvent]:
        """Yield those of `events`, which are in time order, that went to a recorded window."""
        for event in events:
            while len(self._layouts) > 1 and self._layouts[1].t <= event.t:
                self._layouts.popleft()
            if self._is_recorded(event, self._layouts[0]):
                yield event

    def _is_recorded(self, event: InputEvent, layout: WindowLayout) -> bool:
        if isinstance(event, PointerEvent | ScrollEvent):
            self._pointer_position = event.x, event.y
        elif layout.has_focus is not None:
            return layout.has_focus
        is_recorded = layout.is_recorded_at(*self._pointer_position)
        if isinstance(event, PointerEvent):
            if self._is_drag_recorded is not None:
                is_recorded = self._is_drag_recorded
            if event.phase != "move":
                self._is_drag_recorded = is_recorded if event.phase == "down" else None
        return is_recorded
