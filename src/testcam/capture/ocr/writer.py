"""A raw recording's writer that stores no frame before OCR has covered the secrets in it."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import simplejpeg

from testcam.capture.ocr.pending_frame import PendingFrame
from testcam.capture.ocr.schedule import LiveSchedule
from testcam.capture.ocr.service import OcrService
from testcam.geometry import Box
from testcam.manifest import StopReason
from testcam.storage.budget import StorageBudget
from testcam.storage.directories import RawRecording, RunInfo
from testcam.storage.journal import Journal
from testcam.storage.pixels import Pixels
from testcam.storage.records import InputEvent, PageAnnotation, RecordingHeader
from testcam.storage.writer import RawRecordingWriter

if TYPE_CHECKING:
    from testcam.capture.ocr.frame_queue import OcrFrameQueue


class OcrRecordingWriter(RawRecordingWriter):
    """Writes directly until `service` has a secret and a frame has unscanned pixels.

    From then on every record passes through a queue, and only `close` waits for OCR.
    """

    def __init__(
        self,
        raw_recording: RawRecording,
        header: RecordingHeader,
        run_info: RunInfo,
        budget: StorageBudget,
        journal: Journal,
        service: OcrService,
        schedule: LiveSchedule,
    ) -> None:
        super().__init__(raw_recording, header, run_info, budget, journal)
        self._service, self._schedule = service, schedule
        self._queue: OcrFrameQueue | None = None
        self._queue_lock = threading.RLock()

    @property
    def is_ocr_enabled(self) -> bool:
        return self._service.has_secrets

    @property
    def last_pixels(self) -> Pixels:
        return self._queue.newest_pixels if self._queue else self._stored_pixels

    def add_pinned_time(self, t: float) -> None:
        """Prevents dropping the frame that is on screen at `t`, such as a test's last one."""
        if self.is_ocr_enabled:
            self._schedule.add_pinned_time(t)

    def write_frame(
        self,
        t: float,
        size: tuple[int, int],
        region: Box,
        pixels: Pixels,
        content_box: Box | None,
        is_noise: bool = False,
        unscanned_boxes: tuple[Box, ...] | None = None,
    ) -> None:
        screen = Box(0, 0, *size)
        boxes = _clip_boxes(unscanned_boxes, screen)
        self._add_frame(
            PendingFrame(
                t, screen, region, pixels, content_box, self.masks, boxes, is_noise=is_noise
            )
        )

    def write_jpeg(
        self,
        t: float,
        data: bytes,
        masked_boxes: tuple[Box, ...] = (),
        unscanned_boxes: tuple[Box, ...] | None = (),
    ) -> None:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
        screen = Box(0, 0, width, height)
        boxes = _clip_boxes(unscanned_boxes, screen)
        self._add_frame(
            PendingFrame(t, screen, screen, data, screen, self.masks, boxes, masked_boxes)
        )

    def mark_screen_empty(self, t: float) -> None:
        if self._queue:
            self._queue.on_screen_empty()
        self._run_in_order(partial(super().mark_screen_empty, t))

    def end_typing(self, t: float) -> None:
        self._run_in_order(partial(super().end_typing, t))

    def write_input(self, event: InputEvent) -> None:
        self._run_in_order(partial(self._store_input, event, self.masks))

    def write_annotation(self, annotation: PageAnnotation) -> None:
        self._run_in_order(partial(super().write_annotation, annotation))

    def write_tick(self, t: float) -> None:
        self._run_in_order(partial(super().write_tick, t))

    def begin_close(self) -> None:
        """Lets the pending frames be read at normal priority, without waiting for them."""
        self._schedule.on_close()

    def close(self, reason: StopReason, t: float | None = None) -> None:
        end_t = self.get_run_time() if t is None else t
        with self._queue_lock:
            if self._queue:
                self._queue.close()
            self._end_recording(reason, end_t)

    def _run_in_order(self, action: Callable[[], None]) -> None:
        if self._queue:
            self._queue.run_in_order(action)
        else:
            action()

    def _add_frame(self, frame: PendingFrame) -> None:
        with self._queue_lock:
            if self.is_closed:
                return
            if not self._queue and frame.unscanned_boxes and self.is_ocr_enabled:
                from testcam.capture.ocr.frame_queue import OcrFrameQueue

                self._queue = OcrFrameQueue(
                    self._service,
                    self._schedule,
                    self.journal,
                    self._stored_pixels,
                    self._store_covered_frame,
                )
            if self._queue:
                self._queue.add_frame(frame)
            else:
                self._store_covered_frame(frame, ())

    def _store_covered_frame(self, frame: PendingFrame, covers: tuple[Box, ...]) -> None:
        assert frame.region and frame.image is not None
        if isinstance(frame.image, bytes):
            self._store_jpeg(frame.t, frame.image, frame.masks, frame.jpeg_masks + covers)
        else:
            size, masks = frame.screen[2:], frame.masks + covers
            self._store_frame(
                frame.t, size, frame.region, frame.image, frame.content_box, masks, frame.is_noise
            )


def _clip_boxes(boxes: tuple[Box, ...] | None, screen: Box) -> tuple[Box, ...]:
    """Returns the parts of `boxes` that are on `screen`. None stands for all of it."""
    if boxes is None:
        return (screen,)
    return tuple(filter(None, (box.intersect_with(screen) for box in boxes)))
