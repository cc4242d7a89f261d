"""The one rule for storing a frame of a browser: a scan must have covered it.

A `RedactionPolicy` tracks one surface, which is a headless page or the windows of a headed browser.
Its owner reports scans and events. Whoever holds a frame asks for the `Verdict` on its time. The
policy does no I/O, and does not decide when frames are captured.

Every failure has the same result: if a page blocks, opens a dialog, navigates, crashes or closes
before a scan has covered a frame, that frame is withheld. The previous frame stays in the recording.
After `STALE_FRAME_TIMEOUT_S`, or at a test failure, the areas that have changed since are masked.
"""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from testcam.options.table import Options
from testcam.timeouts import PAGE_SCAN_TIMEOUT_S

logger = logging.getLogger(__name__)

#: The minimum pause between two scans of a surface.
SCAN_INTERVAL_S = 0.03
#: The same while the surface is `SENSITIVE`, when no frame waits for the result.
SENSITIVE_SCAN_INTERVAL_S = 0.1
#: For this long, the previous frame stands for withheld frames unchanged.
STALE_FRAME_TIMEOUT_S = 1.5
#: An X display may show sensitive content for this long after it has left the page.
DISPLAY_LAG_S = 0.5
#: An X display may show a page for this long after the browser has reported it closed.
CLOSED_PAGE_LAG_S = 0.15
#: A window that has gone leaves its pixels on the windows below it until they repaint.
REPAINT_DELAY_S = 1.0
_MAX_INTERVAL_COUNT = 50


class RedactionState(Enum):
    #: The options hide nothing, so every frame is stored.
    UNRESTRICTED = auto()
    #: A frame is stored once a scan that started after it has found nothing to hide.
    SCANNING = auto()
    #: No scan has succeeded yet, or none since the content became unknown.
    UNVERIFIED = auto()
    #: A JavaScript dialog blocks the page, which may have painted since its last scan.
    DIALOG_OPEN = auto()
    #: There is something to hide. Only screenshots with measured masks are stored.
    SENSITIVE = auto()
    #: No script can inspect the surface, so OCR searches its frames for the run's secrets.
    OCR = auto()
    #: What must be hidden cannot be determined, so nothing is stored.
    BLOCKED = auto()


#: No scan or page event leads out of these.
_FINAL_STATES = RedactionState.UNRESTRICTED, RedactionState.OCR, RedactionState.BLOCKED


class ScanResult(Enum):
    """In order of precedence: the result for several pages is the first that any of them has."""

    SENSITIVE = auto()
    DIALOG_OPEN = auto()
    TIMED_OUT = auto()
    #: A document was being replaced, so the scan must be repeated.
    INCOMPLETE = auto()
    CLEAN = auto()


class Verdict(Enum):
    STORE = auto()
    STORE_AFTER_OCR = auto()
    #: Keep the frame in memory, and ask again after the next scan.
    WAIT = auto()
    WITHHOLD = auto()


class Scan(NamedTuple):
    """A scan in progress."""

    start_t: float
    #: The policy's count of invalidating events at `start_t`. A later event voids a clean result.
    generation: int


class _Interval(NamedTuple):
    start_t: float
    end_t: float


class RedactionPolicy:
    """Safe to call from several threads. Times are on `clock`."""

    def __init__(
        self, state: RedactionState, clock: Callable[[], float], display_lag_s: float = 0.0
    ) -> None:
        """`display_lag_s` is how long frames may still show what the page no longer has."""
        self._state, self._clock, self._display_lag_s = state, clock, display_lag_s
        self._lock = threading.RLock()
        self._generation = 0
        self._verified_intervals: deque[_Interval] = deque(maxlen=_MAX_INTERVAL_COUNT)
        #: No frame from before this time can be verified any more.
        self._earliest_t = -math.inf

    @classmethod
    def from_page_options(cls, options: Options, clock: Callable[[], float]) -> "RedactionPolicy":
        """Create the policy of a page whose frames are captured after its observer is installed."""
        if options.auto_mask or options.mask_selector or options.mask:
            return cls(RedactionState.SCANNING, clock)
        return cls(RedactionState.UNRESTRICTED, clock)

    @classmethod
    def from_window_options(cls, options: Options, clock: Callable[[], float]) -> "RedactionPolicy":
        """Create the policy of a headed browser, whose windows appear before it is attached to."""
        if options.auto_mask or options.mask_selector or options.mask:
            return cls(RedactionState.UNVERIFIED, clock, DISPLAY_LAG_S)
        return cls(RedactionState.UNRESTRICTED, clock)

    @classmethod
    def from_unattached_options(
        cls, options: Options, clock: Callable[[], float]
    ) -> "RedactionPolicy":
        """Create the policy of a browser that cannot be attached to. OCR cannot match selectors."""
        return cls(RedactionState.BLOCKED if options.mask_selector else RedactionState.OCR, clock)

    @property
    def state(self) -> RedactionState:
        return self._state

    def get_verdict(self, t: float) -> Verdict:
        """Return the verdict on an unmasked frame that was captured at `t`."""
        with self._lock:
            if self._state is RedactionState.UNRESTRICTED:
                return Verdict.STORE
            if self._state is RedactionState.OCR:
                return Verdict.STORE_AFTER_OCR
            if any(start_t <= t <= end_t for start_t, end_t in reversed(self._verified_intervals)):
                return Verdict.STORE
            if self._state is RedactionState.SCANNING and t >= self._get_earliest_verifiable_t():
                return Verdict.WAIT
            return Verdict.WITHHOLD

    def begin_scan(self) -> Scan:
        with self._lock:
            return Scan(self._clock(), self._generation)

    def finish_scan(self, scan: Scan, result: ScanResult) -> None:
        with self._lock:
            if result is ScanResult.SENSITIVE:
                self.on_sensitive_content()
            elif result is ScanResult.DIALOG_OPEN:
                self._pause_verification(RedactionState.DIALOG_OPEN)
            elif result is ScanResult.TIMED_OUT:
                self._pause_verification(RedactionState.UNVERIFIED)
            elif result is ScanResult.CLEAN and scan.generation == self._generation:
                self._accept_clean_scan(scan)

    def on_sensitive_content(self) -> None:
        """Withhold every unverified frame, and all frames until a later scan finds nothing."""
        with self._lock:
            self.discard_unverified_frames(self._display_lag_s)
            self._set_state(RedactionState.SENSITIVE)

    def on_unknown_content(self) -> None:
        """As `on_sensitive_content`, for content that no scan has seen and that needs no masks."""
        with self._lock:
            self._pause_verification(RedactionState.UNVERIFIED)

    def discard_unverified_frames(self, lag_s: float = 0.0) -> None:
        """Withhold every frame that is unverified now, and those of the next `lag_s` seconds.

        Call it when a document has gone, since a scan of the next one says nothing about its frames.
        """
        with self._lock:
            self._generation += 1
            self._earliest_t = max(self._earliest_t, self._clock() + lag_s)

    def block_capture(self) -> None:
        with self._lock:
            self._state = RedactionState.BLOCKED

    def _pause_verification(self, state: RedactionState) -> None:
        self.discard_unverified_frames()
        if self._state is not RedactionState.SENSITIVE:
            self._set_state(state)

    def _accept_clean_scan(self, scan: Scan) -> None:
        if self._state is RedactionState.SCANNING:
            self._add_verified_interval(self._get_earliest_verifiable_t(), scan.start_t)
        elif scan.start_t >= self._earliest_t:
            # Frames from during this scan may already have been withheld, and verdicts must not change.
            self._earliest_t = self._clock()
            self._set_state(RedactionState.SCANNING)

    def _get_earliest_verifiable_t(self) -> float:
        """A late answer says little: the page may have removed what it showed while it was blocked."""
        return max(self._earliest_t, self._clock() - PAGE_SCAN_TIMEOUT_S)

    def _add_verified_interval(self, start_t: float, end_t: float) -> None:
        intervals = self._verified_intervals
        if start_t > end_t:
            return
        if intervals and intervals[-1].end_t >= start_t:
            previous = intervals.pop()
            start_t, end_t = previous.start_t, max(previous.end_t, end_t)
        intervals.append(_Interval(start_t, end_t))

    def _set_state(self, state: RedactionState) -> None:
        if self._state is not state and self._state not in _FINAL_STATES:
            logger.debug("Redaction state: %s -> %s", self._state.name, state.name)
            self._state = state
