import math

import numpy as np
import pytest

from testcam.capture.display_registry import AttachedBrowser, DisplayRegistry
from testcam.capture.redaction.policy import STALE_FRAME_TIMEOUT_S, RedactionPolicy, ScanResult
from testcam.capture.x11.browser_windows import BrowserProcess, TopLevelWindow
from testcam.capture.x11.pending_frames import PendingFrameQueue, ScreenGrab
from testcam.geometry import Box
from testcam.options.table import Options

SCREEN, WINDOW, SECRET = Box(0, 0, 200, 100), Box(0, 0, 120, 100), Box(40, 40, 30, 20)
PAGE_LEVEL, SECRET_LEVEL, BROWSER_PID = 200, 255, 7


class Display:
    """A `PendingFrameQueue` with one browser window. It is also the queue's writer and clock."""

    def __init__(self, *, is_attached=True, attach_deadline=0):
        self.t, self.options, self.frames = 0.0, Options(), []
        self.last_pixels = np.zeros((SCREEN.h, SCREEN.w, 4), np.uint8)
        self.policy = RedactionPolicy.from_window_options(self.options, self.get_run_time)
        self.browser, registry = AttachedBrowser(self.policy, lambda: None), DisplayRegistry()
        if is_attached:
            registry.add_browser(BROWSER_PID, self.browser)
        self._window = TopLevelWindow(WINDOW, BrowserProcess(BROWSER_PID, attach_deadline))
        self.queue = PendingFrameQueue(self, registry)
        self.run_scan(ScanResult.CLEAN)

    def get_run_time(self):
        return self.t

    def write_frame(self, t, size, region, pixels, content_box, unscanned_boxes):
        self.last_pixels, self.unscanned_boxes = pixels.copy(), unscanned_boxes
        self.frames.append(self.last_pixels)

    def grab_screen(self, *, has_secret=False, is_for_failure=False):
        self.t += 0.1
        pixels = np.zeros_like(self.last_pixels)
        pixels[WINDOW.slices] = PAGE_LEVEL
        pixels[SECRET.slices] = SECRET_LEVEL if has_secret else PAGE_LEVEL
        windows = (self._window,)
        self.queue.add_grab(
            ScreenGrab(self.t, SCREEN, SCREEN, pixels, WINDOW, windows, is_for_failure)
        )
        self.queue.write_ready_frames()

    def run_scan(self, result):
        self.t += 0.01
        self.policy.finish_scan(self.policy.begin_scan(), result)
        self.queue.write_ready_frames()

    @property
    def has_leaked(self):
        return any((frame[SECRET.slices] == SECRET_LEVEL).all() for frame in self.frames)


@pytest.fixture
def display():
    display = Display()
    display.grab_screen()
    assert display.frames == []
    display.run_scan(ScanResult.CLEAN)
    return display


@pytest.mark.parametrize(
    ("result", "expected_masks"),
    [
        (ScanResult.SENSITIVE, (WINDOW,)),
        (ScanResult.TIMED_OUT, (SECRET,)),
        (ScanResult.DIALOG_OPEN, ()),
    ],
)
@pytest.mark.parametrize("is_for_failure", [True, False])
def test_an_unverified_frame_is_skipped_and_later_masked(
    display, result, expected_masks, is_for_failure
):
    display.grab_screen(has_secret=True)
    display.run_scan(result)
    assert len(display.frames) == 1
    display.t += 0 if is_for_failure else STALE_FRAME_TIMEOUT_S
    display.grab_screen(has_secret=True, is_for_failure=is_for_failure)
    assert (len(display.frames), display.masks, display.has_leaked) == (2, expected_masks, False)


def test_a_frame_that_still_waits_at_the_end_is_withheld(display):
    display.grab_screen(has_secret=True, is_for_failure=True)
    display.queue.write_ready_frames(should_force=True)
    assert (display.masks, display.has_leaked) == ((SECRET,), False)


def test_ocr_gets_only_what_no_page_scan_has_read(display):
    display.browser.unscanned_boxes = (SECRET,)
    display.grab_screen()
    display.run_scan(ScanResult.CLEAN)
    assert set(display.unscanned_boxes) == {Box(120, 0, 80, 100), SECRET}


def test_ocr_gets_all_of_a_browser_that_cannot_be_attached_to():
    display = Display(is_attached=False)
    display.grab_screen()
    assert sum(box.area for box in display.unscanned_boxes) == SCREEN.area


def test_a_browser_that_is_about_to_be_attached_to_is_withheld():
    display = Display(is_attached=False, attach_deadline=math.inf)
    display.grab_screen(has_secret=True, is_for_failure=True)
    assert (display.masks, display.has_leaked) == ((WINDOW,), False)
