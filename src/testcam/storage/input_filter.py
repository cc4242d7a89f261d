"""Applies the masks that were given at render time to stored input events."""

from collections.abc import Sequence

from testcam.geometry import Box
from testcam.storage.directories import RawRecording
from testcam.storage.records import InputEvent, PointerEvent, ScrollEvent, filter_masked_input
from testcam.storage.stable_spans import StableSpans

_WHOLE_SCREEN = Box(0, 0, 1 << 16, 1 << 16)


class InputFilter:
    def __init__(self, raw_recording: RawRecording, masks: tuple[Box, ...]) -> None:
        self._masks = masks
        self._stable_spans = StableSpans(raw_recording) if masks else None

    def filter_event(self, event: InputEvent) -> Sequence[InputEvent]:
        """Return what may be shown of `event`. A rotated display is masked whole."""
        if not (self._stable_spans and isinstance(event, PointerEvent | ScrollEvent)):
            return (event,)
        is_stable = self._stable_spans.is_stable_at(event.t)
        return filter_masked_input(event, self._masks if is_stable else (_WHOLE_SCREEN,))
