"""Parses a device's input and test logs. No line is ever stored, since they contain key codes."""

import re
from typing import Literal, NamedTuple

from msgspec.structs import replace

from testcam.capture.android.display import DisplayGeometry
from testcam.manifest import Status
from testcam.ownership import Owner
from testcam.storage.journal import Mark

_LOGCAT = re.compile(r" *(\d{1,12}\.\d{1,9}) +\d+ +\d+ [VDIWEF] (\S+?) *: ?(.*)")
_ACTION = re.compile(r"action=([A-Z_]+)(?:\((\d{1,2})\))?")
_NUMBER = r"(-?\d{1,6}(?:\.\d+)?)"
_INJECTED_POINTER = re.compile(
    rf"id\[\d+\]=(\d{{1,2}})(?:, x\[\d+\]={_NUMBER}, y\[\d+\]={_NUMBER})?"
)
_QUEUED_POINTER = re.compile(rf"(\d{{1,2}}): \({_NUMBER}, {_NUMBER}\)")
_HARDWARE_POINTER = re.compile(rf"Pointer (\d{{1,2}}): id=(\d{{1,2}}),.*? x={_NUMBER}, y={_NUMBER}")
#: An injected key is `keycode=4(BACK)`. A queued one is `keyCode=BACK(4)`, or just the number.
_KEY_NUMBER = re.compile(r"keycode=(\d{1,4})\(|keyCode=(?:\w+\()?(\d{1,4})[),]")
#: A hardware key has only its name, so there `keyCode=4` is the digit and not Back.
_KEY_NAME = re.compile(r"keyCode=(\w+)")
_OTHER_DISPLAY = re.compile(r"displayId=[1-9]")
_TEST = re.compile(r"(started|failed|finished|ignored|assumption failed): (.+)\(([^()]+)\)")
#: A failure outside any test, as in `@BeforeClass`, names only the class.
_CLASS_FAILED = re.compile(r"failed: ([\w.$]+)")
_KEYS = {
    (3, "HOME"): "Home",
    (4, "BACK"): "Back",
    (19, "DPAD_UP"): "Up",
    (20, "DPAD_DOWN"): "Down",
    (21, "DPAD_LEFT"): "Left",
    (22, "DPAD_RIGHT"): "Right",
    (61, "TAB"): "Tab",
    (66, "ENTER"): "Return",
    (67, "DEL"): "Backspace",
    (82, "MENU"): "Menu",
    (111, "ESCAPE"): "Esc",
    (187, "APP_SWITCH"): "Recents",
    (224, "WAKEUP"): "Wake",
}
_LABELS_BY_CODE = {number: label for (number, _), label in _KEYS.items()}
_LABELS_BY_NAME = {name: label for (_, name), label in _KEYS.items()}
_PHASES: dict[str, Literal["down", "move", "up"]] = {
    "DOWN": "down",
    "POINTER_DOWN": "down",
    "MOVE": "move",
    "UP": "up",
    "POINTER_UP": "up",
    "CANCEL": "up",
}


class Touch(NamedTuple):
    phase: Literal["down", "move", "up"]
    pointer_id: int
    x: float
    y: float
    #: Whether the point is in the display's natural orientation, and not in its current rotation.
    has_unrotated_coordinates: bool

    def to_display_point(self, display: DisplayGeometry) -> tuple[float, float]:
        return (
            display.from_unrotated_point(self.x, self.y)
            if self.has_unrotated_coordinates
            else (self.x, self.y)
        )


class KeyPress(NamedTuple):
    #: Empty for a key that produces a character.
    label: str


class LogLine(NamedTuple):
    epoch_s: float
    tag: str
    text: str


def parse_log_line(line: str) -> LogLine | None:
    match = _LOGCAT.match(line)
    return LogLine(float(match[1]), match[2], match[3].rstrip()) if match else None


def parse_input(text: str, is_unrotated: bool = False) -> list[Touch | KeyPress]:
    """Parse one event, as the input dispatcher logs it or as `dumpsys input` lists it."""
    action = _ACTION.search(text)
    if "KeyEvent" in text:
        code = _KEY_NUMBER.search(text)
        return _parse_key_press(
            text, _LABELS_BY_CODE.get(int(code[1] or code[2]), "") if code else ""
        )
    if "MotionEvent" not in text or not action or _OTHER_DISPLAY.search(text):
        return []
    pointers = _INJECTED_POINTER.findall(text) or _QUEUED_POINTER.findall(
        text.partition("pointers=")[2]
    )
    return [
        touch
        for index, (pointer_id, x, y) in enumerate(pointers)
        for touch in _parse_touch(action, index, pointer_id, x or "0", y or "0", is_unrotated)
    ]


def _parse_key_press(text: str, label: str) -> list[Touch | KeyPress]:
    return [KeyPress(label)] if "action=DOWN" in text else []


def _parse_touch(
    action: re.Match[str], index: int, pointer_id: str, x: str, y: str, is_unrotated: bool
) -> list[Touch]:
    if action[1] not in _PHASES:
        return []
    is_other_pointer = action[1].startswith("POINTER_") and int(action[2] or 0) != index
    phase = "move" if is_other_pointer else _PHASES[action[1]]
    return [Touch(phase, int(pointer_id) + 1, float(x), float(y), is_unrotated)]


class DispatcherLogParser:
    """Parses the input dispatcher's log. A hardware touch has a line for its action, and then one
    for each pointer.
    """

    def __init__(self) -> None:
        self._action: re.Match[str] | None = None

    def parse_line(self, text: str) -> list[Touch | KeyPress]:
        if text.startswith("notifyMotion"):
            self._action = None if _OTHER_DISPLAY.search(text) else _ACTION.search(text)
        elif self._action and (match := _HARDWARE_POINTER.search(text)):
            return [
                *_parse_touch(
                    self._action, int(match[1]), match[2], match[3], match[4], is_unrotated=True
                )
            ]
        elif text.startswith("notifyKey"):
            name = _KEY_NAME.search(text)
            return _parse_key_press(text, _LABELS_BY_NAME.get(name[1], "") if name else "")
        elif text.startswith("injectInputEvent"):
            return parse_input(text)
        return []


def parse_recent_queue(dump: str) -> list[tuple[str, float]]:
    """Return the last ten events in the output of `dumpsys input`, each with its age in seconds."""
    lines = dump.partition("RecentQueue:")[2].splitlines()[1:]
    matches = [re.fullmatch(r"\s*(.*), age=(\d{1,12}(?:\.\d+)?)ms\s*", line) for line in lines[:11]]
    return [
        (match[1], float(match[2]) / 1000)
        for match in matches[: [*matches, None].index(None)]
        if match
    ]


class TestRunnerLogParser:
    """Converts the lines of the TestRunner tag to marks."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._status: Status = "passed"
        self._stack_trace: list[str] = []
        #: A class that failed outside its tests. No `finished` line follows, so the end of its
        #: stack trace ends it.
        self._failed_class = ""

    def parse_line(self, t: float, text: str) -> list[Mark]:
        if match := _TEST.fullmatch(text):
            return self._build_marks(t, match[1], f"{match[3].rpartition('.')[2]}::{match[2]}")
        if match := _CLASS_FAILED.fullmatch(text):
            self._failed_class = match[1].rpartition(".")[2]
            return self._build_marks(t, "started", self._failed_class) + self._build_marks(
                t, "failed", self._failed_class
            )
        if self._failed_class and text.startswith("----- end exception"):
            title, self._failed_class = self._failed_class, ""
            return self._build_marks(t, "finished", title)
        if (
            self._status == "failed"
            and len(self._stack_trace) < 30
            and not text.startswith("-----")
        ):
            self._stack_trace.append(text)
        return []

    def _build_marks(self, t: float, event: str, title: str) -> list[Mark]:
        worker_id, screen = self._owner
        mark = Mark(
            t,
            "end",
            title,
            attempt_number=1,
            worker_id=worker_id,
            screen=screen,
            reports_failure_immediately=True,
        )
        match event:
            case "started":
                self._status, self._stack_trace = "passed", []
                return [replace(mark, event="start")]
            case "failed":
                self._status = "failed"
                return [replace(mark, event="fail")]
            case "ignored":
                return [replace(mark, status="skipped")]
            case "finished":
                return [replace(mark, status=self._status, message="\n".join(self._stack_trace))]
        self._status = "skipped"
        return []
