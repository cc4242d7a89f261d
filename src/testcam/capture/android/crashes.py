"""Extracts from a device's log the line that says why an app crashed or stopped responding."""

import re

from testcam.capture.android.logs import LogLine

#: Filters for logcat. At these levels, the tags log little but crashes.
LOGCAT_FILTERS = "AndroidRuntime:E ActivityManager:E libc:F"
_PROCESS = re.compile(r"Process: ([\w.:]+), PID")
_EXCEPTION = re.compile(r"(?:[a-z]\w*\.)+([A-Z][\w$]*(?:: .*)?)")
_SIGNAL = re.compile(r"Fatal signal \d+ \((\w+)\).*\(([\w.:]+)\)")
_ANR = re.compile(r"ANR in ([\w.:]+)")
#: The text in brackets describes the pending input event, which may be a typed key.
_REASON = re.compile(r"Reason: ([^({]*)")


class CrashLogParser:
    def __init__(self) -> None:
        #: The app whose multi-line report is being parsed.
        self._crashed_app: str | None = None
        self._unresponsive_app: str | None = None

    def parse_line(self, line: LogLine) -> str | None:
        match line.tag:
            case "AndroidRuntime":
                return self._parse_exception_line(line.text)
            case "ActivityManager":
                return self._parse_anr_line(line.text)
            case "libc" if match := _SIGNAL.match(line.text):
                return f"{match[2]} crashed: {match[1]}"
        return None

    def _parse_exception_line(self, text: str) -> str | None:
        if "FATAL EXCEPTION" in text:
            self._crashed_app = "The system" if "IN SYSTEM PROCESS" in text else "An app"
        elif self._crashed_app and (match := _PROCESS.match(text)):
            self._crashed_app = match[1]
        elif self._crashed_app and (match := _EXCEPTION.fullmatch(text)):
            app, self._crashed_app = self._crashed_app, None
            return f"{app} crashed: {match[1]}"
        return None

    def _parse_anr_line(self, text: str) -> str | None:
        if match := _ANR.match(text):
            self._unresponsive_app = match[1]
        elif self._unresponsive_app and (match := _REASON.match(text)):
            app, self._unresponsive_app = self._unresponsive_app, None
            return f"{app} is not responding: {match[1].strip()}"
        return None
