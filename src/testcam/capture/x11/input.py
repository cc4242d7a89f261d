"""Reads the pointer and keyboard events of a display through the RECORD extension."""

import select
import struct
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal

from Xlib import XK, X, display
from Xlib.ext import record

from testcam.capture.keys import NAMED_KEYS, make_key_event
from testcam.storage.records import InputEvent, PointerEvent, ScrollEvent

#: The fields of a core event: type, button or keycode, server time, root position, modifiers.
_EVENT_STRUCT = struct.Struct("=BBxxI12xhh4xHxx")
_DIRECTIONS_BY_BUTTON: dict[int, Literal["up", "down", "left", "right"]] = {
    4: "up",
    5: "down",
    6: "left",
    7: "right",
}
_MODIFIER_MASKS = {
    "Ctrl": X.ControlMask,
    "Alt": X.Mod1Mask,
    "Shift": X.ShiftMask,
    "Super": X.Mod4Mask,
    "AltGr": X.Mod5Mask,
}
_NAMES_BY_KEYSYM = {XK.string_to_keysym(name): name for name in NAMED_KEYS} | {
    XK.XK_Escape: "Esc",
    XK.XK_BackSpace: "Backspace",
    XK.XK_KP_Enter: "Return",
    XK.XK_Prior: "PageUp",
    XK.XK_Next: "PageDown",
    X.NoSymbol: "",
}
_MODIFIER_KEYSYMS = {*range(XK.XK_Shift_L, XK.XK_Hyper_R + 1), *range(0xFE01, 0xFE14)} | {
    XK.XK_Mode_switch,
    XK.XK_Num_Lock,
}
#: An event that seems older comes from a server with another clock.
_MAX_EVENT_AGE_S = 60
_START_TIMEOUT_S = 2


def get_key_name(keysym: int) -> str:
    """Return "" for dead keys, the keypad and any other `keysym` that can only be typing."""
    return chr(keysym) if 0x20 <= keysym <= 0x7E else _NAMES_BY_KEYSYM.get(keysym, "")


class InputWatcher:
    """Needs a dedicated `connection`. `get_keysym` looks up a keycode in the current layout."""

    def __init__(
        self,
        connection: display.Display,
        get_keysym: Callable[[int], int],
        clock: Callable[[], float],
    ) -> None:
        self._connection = connection
        self._get_keysym = get_keysym
        self._clock = clock
        self._buffer = bytearray()
        self._is_recording = False
        self._last_event_t = 0.0
        empty_ranges = dict.fromkeys(
            ("core_requests", "core_replies", "delivered_events", "errors"), (0, 0)
        )
        record_range: dict[str, Any] = empty_ranges | dict.fromkeys(
            ("ext_requests", "ext_replies"), (0, 0, 0, 0)
        )
        record_range |= {
            "device_events": (X.KeyPress, X.MotionNotify),
            "client_started": 0,
            "client_died": 0,
        }
        record.EnableContext(
            callback=self._on_record_reply,
            display=connection.display,
            opcode=connection.display.get_extension_major(record.extname),
            context=connection.record_create_context(0, [record.AllClients], [record_range]),
            defer=True,
        )
        connection.flush()
        while not self._is_recording and select.select([connection], [], [], _START_TIMEOUT_S)[0]:
            connection.pending_events()

    def read(self) -> Iterator[InputEvent]:
        while select.select([self._connection], [], [], 0)[0]:
            self._connection.pending_events()
        data, self._buffer = self._buffer, bytearray()
        now, monotonic_s = self._clock(), time.monotonic()
        for event_type, detail, server_ms, x, y, state in _EVENT_STRUCT.iter_unpack(data):
            # A local server stamps events with the same monotonic clock, in wrapping milliseconds.
            age_s = (int(monotonic_s * 1000) - server_ms) % (1 << 32) / 1000
            # Rounding differs between reads, and must not put a press before the last release.
            t = self._last_event_t = max(
                self._last_event_t, now - age_s if age_s < _MAX_EVENT_AGE_S else now
            )
            if (
                event_type == X.KeyPress
                and (keysym := self._get_keysym(detail)) not in _MODIFIER_KEYSYMS
            ):
                yield make_key_event(
                    t,
                    get_key_name(keysym),
                    [name for name, bit in _MODIFIER_MASKS.items() if state & bit],
                )
            elif event_type == X.MotionNotify:
                yield PointerEvent(t, "move", x, y)
            elif event_type == X.ButtonPress and detail in _DIRECTIONS_BY_BUTTON:
                yield ScrollEvent(t, x, y, _DIRECTIONS_BY_BUTTON[detail])
            elif (
                event_type in (X.ButtonPress, X.ButtonRelease)
                and detail not in _DIRECTIONS_BY_BUTTON
            ):
                yield PointerEvent(t, "down" if event_type == X.ButtonPress else "up", x, y)

    def _on_record_reply(self, reply: Any) -> None:
        self._is_recording = True
        if reply.category == record.FromServer and not reply.client_swapped:
            self._buffer += reply.data
