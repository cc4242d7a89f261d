"""Holds a recording's frames, and the records after them, until OCR has read each frame."""

import dataclasses
import logging
import threading
from collections import deque
from collections.abc import Callable

import numpy as np

from testcam import log
from testcam.capture.ocr.client import OcrError
from testcam.capture.ocr.frame_scanner import FrameScanner, ScanResult
from testcam.capture.ocr.pending_frame import PendingFrame
from testcam.capture.ocr.schedule import LiveSchedule
from testcam.capture.ocr.service import OcrService
from testcam.geometry import Box, compute_bounding_box
from testcam.storage.changes import find_changed_boxes
from testcam.storage.journal import Journal
from testcam.storage.pixels import Pixels, paint_masks
from testcam.storage.writer import EMPTY_PIXELS

logger = logging.getLogger(__name__)

#: Above the first limit, transient frames are released unread. Above the second, any frame is.
_SOFT_LIMIT_BYTES, _HARD_LIMIT_BYTES = 64 << 20, 128 << 20


class OcrFrameQueue:
    """A thread reads the frames in order, and passes each to `store_frame` with its covers."""

    def __init__(
        self,
        service: OcrService,
        schedule: LiveSchedule,
        journal: Journal,
        stored_pixels: Pixels,
        store_frame: Callable[[PendingFrame, tuple[Box, ...]], None],
    ) -> None:
        """`stored_pixels` is the last frame that was stored before the queue existed."""
        #: The newest frame that was added, without covers.
        self.newest_pixels = stored_pixels.copy()
        self._schedule, self._journal, self._store_frame = schedule, journal, store_frame
        self._scanner = FrameScanner(service, schedule)
        self._condition = threading.Condition()
        #: The first item stays here while the thread works on it.
        self._items: deque[PendingFrame | Callable[[], None]] = deque()
        self._newest_frame: PendingFrame | None = None
        self._frame_count = self._byte_count = 0
        self._is_closing = False
        # Only the thread uses the following attributes.
        #: The screen at the oldest pending frame, without covers.
        self._pixels = stored_pixels.copy()
        #: The regions of `_pixels` that the recording lacks, because their frames were dropped.
        self._unstored_regions: list[Box] = []
        self._stored_covers: tuple[Box, ...] = ()
        if stored_pixels.size:
            self._scanner.update_pixels(self._pixels, Box(0, 0, *stored_pixels.shape[1::-1]))
        self._thread = threading.Thread(target=self._process_items, daemon=True)
        self._thread.start()

    def add_frame(self, frame: PendingFrame) -> None:
        with self._condition:
            if isinstance(frame.image, np.ndarray):
                self._crop_to_changes(frame, frame.image)
            else:
                self.newest_pixels = EMPTY_PIXELS
            previous = self._newest_frame
            if previous and _is_repeated(previous, frame):
                return
            if previous:
                previous.next_t = frame.t
                self._release_if_over_limit(previous, frame)
            self._newest_frame = frame
            self._frame_count += 1
            self._byte_count += frame.byte_count
            self._items.append(frame)
            self._condition.notify_all()
            if self._schedule.should_block_source:
                self._condition.wait_for(lambda: self._frame_count <= 2)

    def run_in_order(self, action: Callable[[], None]) -> None:
        """Runs `action` once the pending frames have been stored or dropped."""
        with self._condition:
            if self._items:
                self._items.append(action)
            else:
                action()

    def on_screen_empty(self) -> None:
        """The next frame must be stored even if it equals the last one."""
        with self._condition:
            if self._newest_frame:
                self._newest_frame.is_followed_by_empty_screen = True

    def close(self) -> None:
        """Returns once every item has been handled."""
        with self._condition:
            self._is_closing = True
            self._schedule.on_close()
            self._condition.notify_all()
        self._thread.join()
        self.newest_pixels = self._pixels = EMPTY_PIXELS

    def _crop_to_changes(self, frame: PendingFrame, pixels: Pixels) -> None:
        """Applies `frame` to `newest_pixels`, and reduces it to the region that changed."""
        region = frame.region or frame.screen
        paint_masks(pixels, region, frame.masks)
        if self.newest_pixels.shape[1::-1] != frame.screen[2:]:
            self.newest_pixels = np.zeros((frame.screen.h, frame.screen.w, 4), np.uint8)
            self.newest_pixels[region.slices] = pixels
            frame.region, frame.image = frame.screen, self.newest_pixels.copy()
        elif changes := find_changed_boxes(self.newest_pixels[region.slices], pixels):
            bounds = compute_bounding_box(changes)
            frame.region = bounds.translate_by(region.x, region.y)
            frame.image = pixels[bounds.slices].copy()
            self.newest_pixels[frame.region.slices] = frame.image
        else:
            frame.region, frame.image = None, EMPTY_PIXELS

    def _release_if_over_limit(self, previous: PendingFrame, frame: PendingFrame) -> None:
        """Frees the image of `previous`, and extends `frame` to include its changes."""
        limit = _SOFT_LIMIT_BYTES if self._schedule.is_transient(previous) else _HARD_LIMIT_BYTES
        # With fewer frames, the thread may already be reading `previous`.
        if self._byte_count + frame.byte_count <= limit or self._frame_count < 2:
            return
        self._byte_count -= previous.byte_count
        previous.image = None
        if (
            isinstance(frame.image, np.ndarray)
            and previous.region
            and previous.screen == frame.screen
        ):
            frame.region = compute_bounding_box(filter(None, (previous.region, frame.region)))
            frame.image = self.newest_pixels[frame.region.slices].copy()
            frame.is_noise &= previous.is_noise

    def _process_items(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._items or self._is_closing)
                if not self._items:
                    return
                item = self._items[0]
            try:
                if isinstance(item, PendingFrame):
                    self._handle_frame(item)
                else:
                    item()
            except Exception as error:
                logger.exception("A record could not be stored after OCR")
                self._journal.warn_once_per_code(
                    "capture-failed",
                    f"A frame was lost to an error: {error!r}. {log.REPORT_REQUEST}",
                )
            with self._condition:
                self._items.popleft()
                if isinstance(item, PendingFrame):
                    self._frame_count -= 1
                    self._byte_count -= item.byte_count
                    self._condition.notify_all()

    def _handle_frame(self, frame: PendingFrame) -> None:
        if frame.image is None:
            if not self._schedule.is_transient(frame):
                self._warn_of_overload()
            if self._schedule.is_pinned(frame):
                self._store_hidden_frame(frame)
            return
        if isinstance(frame.image, bytes):
            self._pixels = EMPTY_PIXELS
        elif frame.region:
            if frame.region == frame.screen:
                self._pixels = frame.image
            else:
                self._pixels[frame.region.slices] = frame.image
            self._scanner.update_pixels(self._pixels, frame.region)
            self._unstored_regions = [compute_bounding_box((frame.region, *self._unstored_regions))]
        result = self._scan_frame(frame)
        if result is None:
            logger.debug("Dropped the frame at %.3f s, which OCR did not read in time", frame.t)
            if not self._schedule.is_transient(frame):
                self._warn_of_overload()
            return
        if result.has_unread_lines:
            self._warn_of_overload()
        self._schedule.on_frame_stored(frame)
        if isinstance(frame.image, bytes):
            self._store_frame(frame, result.covers)
        else:
            self._store_changes(frame, result.covers)

    def _scan_frame(self, frame: PendingFrame) -> ScanResult | None:
        if not frame.unscanned_boxes:
            return ScanResult(())
        if self._schedule.should_skip_scan(frame):
            return None
        try:
            if isinstance(frame.image, bytes):
                self._scanner.update_jpeg(frame.image)
            return self._scanner.scan_frame(frame)
        except OcrError as error:
            cause = str(error)
        except Exception as error:
            logger.exception("OCR of the frame at %.3f s failed", frame.t)
            cause = f"it raised {type(error).__name__}"
        self._journal.warn_once_per_code(
            "ocr-failed",
            f"Frames are hidden, since OCR cannot search them for secrets: {cause}. Reinstall "
            "testcam and check the machine's memory, or unset the secret variables.",
        )
        return ScanResult(frame.unscanned_boxes)

    def _store_changes(self, frame: PendingFrame, covers: tuple[Box, ...]) -> None:
        """Stores what differs from the last stored frame, including the covers that came or went."""
        moved_covers = set(covers) ^ set(self._stored_covers)
        bounds = compute_bounding_box([*self._unstored_regions, *moved_covers] or [Box(0, 0, 1, 1)])
        region = bounds.intersect_with(frame.screen) or frame.screen
        is_noise = frame.is_noise and region == frame.region and not moved_covers
        self._unstored_regions, self._stored_covers = [], covers
        pixels = self._pixels[region.slices].copy()
        self._store_frame(
            dataclasses.replace(frame, region=region, image=pixels, is_noise=is_noise), covers
        )

    def _warn_of_overload(self) -> None:
        self._journal.warn_once_per_code(
            "ocr-overloaded",
            "Some frames are missing or hidden, since OCR could not search them for secrets in "
            "time. Leave the machine more idle CPU, or unset the secret variables.",
        )

    def _store_hidden_frame(self, frame: PendingFrame) -> None:
        self._stored_covers = (frame.screen,)
        pixels = np.empty((frame.screen.h, frame.screen.w, 4), np.uint8)
        self._store_frame(
            dataclasses.replace(frame, region=frame.screen, image=pixels), self._stored_covers
        )


def _is_repeated(previous: PendingFrame, frame: PendingFrame) -> bool:
    """Returns whether `frame` adds nothing to `previous`, which therefore remains on screen."""
    return (
        frame.region is None
        and not previous.is_followed_by_empty_screen
        and (frame.content_box is None) == (previous.content_box is None)
    )
