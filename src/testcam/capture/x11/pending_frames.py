"""Queues a display's frames until each browser in them has a verdict from its `RedactionPolicy`.

On a display with no browser, frames go straight to the writer.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from testcam.capture.display_registry import AttachedBrowser, DisplayRegistry, WindowImages
from testcam.capture.redaction.policy import (
    REPAINT_DELAY_S,
    STALE_FRAME_TIMEOUT_S,
    RedactionPolicy,
    RedactionState,
    Verdict,
)
from testcam.capture.x11.browser_windows import BrowserProcess, TopLevelWindow
from testcam.capture.x11.window_masks import WindowMasks, subtract_from_boxes
from testcam.geometry import Box
from testcam.storage.pixels import Pixels
from testcam.storage.records import InputEvent, PointerEvent, ScrollEvent, filter_masked_input
from testcam.storage.writer import RawRecordingWriter

_MAX_QUEUED_BYTES = 128 << 20
_MAX_MASK_HISTORY_LENGTH = 100


class ScreenGrab(NamedTuple):
    t: float
    #: The recorded part of the screen, and the part of that which `pixels` holds.
    recorded_box: Box
    grabbed_box: Box
    pixels: Pixels
    content_box: Box | None
    #: The window stack before the grab, followed by the stack after it if that differs.
    windows: tuple[TopLevelWindow, ...]
    #: Whether a test has just failed, so that an outdated frame would be wrong.
    is_for_failure: bool


class _PendingGrab(NamedTuple):
    grab: ScreenGrab
    #: The images of each attached browser at the time of the grab.
    images_by_pid: dict[int, WindowImages]


class _WithheldWindow(NamedTuple):
    last_t: float
    process: BrowserProcess
    #: If not, it was only unverified, and stops mattering once its browser is verified.
    is_sensitive: bool


class PendingFrameQueue:
    def __init__(self, writer: RawRecordingWriter, registry: DisplayRegistry) -> None:
        self._writer, self._registry = writer, registry
        self._unattached_policy = RedactionPolicy.from_unattached_options(
            writer.options, writer.get_run_time
        )
        self._queue: deque[_PendingGrab | Callable[[], object]] = deque()
        self._queued_bytes = 0
        #: The real screen, while the recording differs from it. These pixels are never stored.
        self._screen_pixels: Pixels | None = None
        #: The inputs of the last composed frame, to skip composing an equal one.
        self._last_composition: object = None
        #: Since when windows have been withheld with no image to replace them.
        self._withheld_since_t: float | None = None
        self._withheld_windows: dict[Box, _WithheldWindow] = {}
        self._mask_history: deque[tuple[float, tuple[Box, ...]]] = deque(
            maxlen=_MAX_MASK_HISTORY_LENGTH
        )

    @property
    def has_pending_items(self) -> bool:
        return bool(self._queue)

    @property
    def is_full(self) -> bool:
        return self._queued_bytes > _MAX_QUEUED_BYTES

    def needs_refresh(self, windows: Iterable[TopLevelWindow]) -> bool:
        """Return whether the recording may have to change even if the screen does not."""
        return self._screen_pixels is not None or any(
            browser.images.front_image for browser in self._get_attached_browsers(windows).values()
        )

    def add_grab(self, grab: ScreenGrab) -> None:
        if not (grab.windows or self._queue) and self._screen_pixels is None:
            self._write_frame(grab, grab.grabbed_box, grab.pixels, [], [grab.recorded_box])
            return
        browsers = self._get_attached_browsers(grab.windows)
        self._queue.append(_PendingGrab(grab, {pid: each.images for pid, each in browsers.items()}))
        self._queued_bytes += grab.pixels.nbytes
        for browser in browsers.values():
            browser.request_scan()

    def run_after_pending_frames(self, action: Callable[[], object]) -> None:
        if self._queue:
            self._queue.append(action)
        else:
            action()

    def write_input(self, event: InputEvent) -> None:
        """Write `event`, which is in the recording's pixels, unless it was under a mask at its time."""
        if not isinstance(event, PointerEvent | ScrollEvent):
            self._writer.write_input(event)
            return
        masks = next((boxes for t, boxes in reversed(self._mask_history) if t <= event.t), ())
        for visible_event in filter_masked_input(event, masks):
            self._writer.write_input(visible_event)

    def write_ready_frames(self, should_force: bool = False) -> None:
        """Write everything up to the first frame that waits. `should_force` withholds such frames."""
        while self._queue:
            item = self._queue[0]
            if isinstance(item, _PendingGrab):
                browsers = {window.browser for window in item.grab.windows if window.browser}
                verdicts = {each: self._get_verdict(each, item.grab.t) for each in browsers}
                if Verdict.WAIT in verdicts.values() and not should_force:
                    return
                self._queued_bytes -= item.grab.pixels.nbytes
                self._write_grab(item, verdicts)
            else:
                item()
            self._queue.popleft()

    def _get_attached_browsers(
        self, windows: Iterable[TopLevelWindow]
    ) -> dict[int, AttachedBrowser]:
        pids = {window.browser.pid for window in windows if window.browser}
        return {pid: browser for pid in pids if (browser := self._registry.get_browser(pid))}

    def _get_policy(self, process: BrowserProcess) -> RedactionPolicy | None:
        """Return None for a browser that is about to be attached to."""
        if browser := self._registry.get_browser(process.pid):
            return browser.policy
        return None if process.is_attach_pending else self._unattached_policy

    def _get_verdict(self, process: BrowserProcess, t: float) -> Verdict:
        policy = self._get_policy(process)
        if policy is self._unattached_policy and policy.state is RedactionState.BLOCKED:
            self._writer.journal.warn_once_per_code(
                "browser-unobserved",
                "A browser's windows are hidden, since --mask-selector cannot see into it. Use "
                "Chromium, through Playwright, Puppeteer or --remote-debugging-port=0.",
            )
        return policy.get_verdict(t) if policy else Verdict.WITHHOLD

    def _write_grab(self, item: _PendingGrab, verdicts: dict[BrowserProcess, Verdict]) -> None:
        grab, masks = item.grab, self._plan_masks(item, verdicts)
        window_boxes = masks.withheld_boxes
        should_skip = self._should_skip_frame(grab, bool(window_boxes) and not masks.images)
        masks.masked_boxes += self._find_leftover_boxes(grab, verdicts)
        if not should_skip:
            self._record_withheld_windows(grab, window_boxes)
        unscanned_boxes = self._find_unscanned_boxes(grab, verdicts, masks)
        if not (masks.withheld_boxes or masks.images):
            region, pixels = grab.grabbed_box, grab.pixels
            if self._screen_pixels is not None:
                region, pixels = grab.recorded_box, self._update_screen_pixels(grab)
            self._write_frame(grab, region, pixels, [], unscanned_boxes)
            self._screen_pixels = self._last_composition = None
            return
        screen_pixels = self._update_screen_pixels(grab)
        if should_skip:
            self._last_composition = None
            return
        composition = grab.recorded_box, grab.windows, masks
        is_change_masked = any(box.contains_box(grab.grabbed_box) for box in masks.masked_boxes)
        if composition != self._last_composition or not is_change_masked:
            self._last_composition = composition
            pixels, masked_boxes = masks.compose_frame(
                screen_pixels, self._writer.last_pixels, grab.recorded_box, grab.windows
            )
            self._write_frame(grab, grab.recorded_box, pixels, masked_boxes, unscanned_boxes)

    def _plan_masks(
        self, item: _PendingGrab, verdicts: dict[BrowserProcess, Verdict]
    ) -> WindowMasks:
        masks = WindowMasks()
        for process, verdict in sorted(verdicts.items()):
            if verdict in (Verdict.STORE, Verdict.STORE_AFTER_OCR):
                continue
            boxes = [window.box for window in item.grab.windows if window.browser == process]
            images = item.images_by_pid.get(process.pid, WindowImages()).replacement_images
            policy = self._get_policy(process)
            state = policy.state if policy else None
            if images or state in (None, RedactionState.SENSITIVE, RedactionState.BLOCKED):
                masks.masked_boxes += boxes
                masks.images += images
            elif state is RedactionState.DIALOG_OPEN:
                masks.frozen_boxes += boxes
            else:
                masks.unverified_boxes += boxes
        if not masks.withheld_boxes:
            masks.images += filter(None, (each.front_image for each in item.images_by_pid.values()))
        return masks

    def _find_unscanned_boxes(
        self, grab: ScreenGrab, verdicts: dict[BrowserProcess, Verdict], masks: WindowMasks
    ) -> list[Box]:
        """Return the parts of the stored frame that no page scan has covered, for OCR to search."""
        boxes = [grab.recorded_box]
        for box, process in grab.windows:
            boxes = subtract_from_boxes(boxes, box)
            browser = process and self._registry.get_browser(process.pid)
            if process and browser and verdicts[process] is Verdict.STORE:
                boxes += filter(None, map(box.intersect_with, browser.unscanned_boxes))
            elif box not in masks.masked_boxes:
                boxes.append(box)
        for image in masks.images:
            boxes = [*subtract_from_boxes(boxes, image.box), *image.unscanned_boxes]
        return boxes

    def _should_skip_frame(self, grab: ScreenGrab, lacks_replacement: bool) -> bool:
        """Return whether the previous frame may still stand for windows that nothing replaces."""
        if not lacks_replacement:
            self._withheld_since_t = None
            return False
        if self._withheld_since_t is None:
            self._withheld_since_t = grab.t
        if grab.is_for_failure or not self._writer.last_pixels.size:
            self._withheld_since_t -= STALE_FRAME_TIMEOUT_S
        return grab.t - self._withheld_since_t < STALE_FRAME_TIMEOUT_S

    def _update_screen_pixels(self, grab: ScreenGrab) -> Pixels:
        frame_box = grab.recorded_box
        if self._screen_pixels is None:
            self._screen_pixels = self._writer.last_pixels.copy()
        if self._screen_pixels.shape[:2] != (frame_box.h, frame_box.w):
            self._screen_pixels = np.zeros((frame_box.h, frame_box.w, 4), np.uint8)
        area = grab.grabbed_box.translate_by(-frame_box.x, -frame_box.y).slices
        self._screen_pixels[area] = grab.pixels
        return self._screen_pixels

    def _find_leftover_boxes(
        self, grab: ScreenGrab, verdicts: dict[BrowserProcess, Verdict]
    ) -> list[Box]:
        """Return where windows that have not repainted may still show a withheld one that has gone."""
        # A box that still has a browser's window is decided by that window's verdict.
        occupied_boxes = {window.box for window in grab.windows if window.browser}
        self._withheld_windows = {
            box: window
            for box, window in self._withheld_windows.items()
            if grab.t - window.last_t < REPAINT_DELAY_S
            and box not in occupied_boxes
            and (window.is_sensitive or verdicts.get(window.process) is not Verdict.STORE)
        }
        boxes_below = [window.box for window in grab.windows] or filter(None, [grab.content_box])
        overlaps = (
            box.intersect_with(below) for below in boxes_below for box in self._withheld_windows
        )
        return list(filter(None, overlaps))

    def _record_withheld_windows(self, grab: ScreenGrab, withheld_boxes: list[Box]) -> None:
        for box, process in grab.windows:
            if process and box in withheld_boxes:
                policy = self._get_policy(process)
                is_sensitive = policy is not None and policy.state is RedactionState.SENSITIVE
                self._withheld_windows[box] = _WithheldWindow(grab.t, process, is_sensitive)

    def _write_frame(
        self,
        grab: ScreenGrab,
        region: Box,
        pixels: Pixels,
        masked_boxes: list[Box],
        unscanned_boxes: list[Box],
    ) -> None:
        """Write `pixels`, which show `region`. All boxes are in screen pixels."""
        writer, (x, y, width, height) = self._writer, grab.recorded_box
        masks = tuple(box.translate_by(-x, -y) for box in masked_boxes)
        writer.masks = (*(box.translate_by(-x, -y) for box in writer.options.mask), *masks)
        if masks or self._mask_history:
            self._mask_history.append((grab.t, masks))
        writer.write_frame(
            grab.t,
            (width, height),
            region.translate_by(-x, -y),
            pixels,
            grab.content_box,
            unscanned_boxes=tuple(box.translate_by(-x, -y) for box in unscanned_boxes),
        )
