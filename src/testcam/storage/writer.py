"""Writes one raw recording. Masks and the rules on typing are applied before the disk is written."""

import os
import threading

import msgspec
import numpy as np
import simplejpeg

from testcam import formatting
from testcam.geometry import Box, compute_bounding_box
from testcam.manifest import StopReason
from testcam.storage import record_file
from testcam.storage.budget import StorageBudget
from testcam.storage.changes import find_changed_boxes
from testcam.storage.directories import RawRecording, RunInfo, write_atomically
from testcam.storage.journal import Journal
from testcam.storage.pixels import JPEG_BLOCK_SIZE, Pixels, encode_patch, paint_masks
from testcam.storage.records import (
    Frame,
    InputEvent,
    KeyEvent,
    PageAnnotation,
    Patch,
    PointerEvent,
    Record,
    RecordingEnd,
    RecordingHeader,
    ScrollEvent,
    Tick,
    TypingEvent,
    VideoPacket,
    filter_masked_input,
)
from testcam.storage.thumbnails import compute_thumbnails
from testcam.storage.typing_intervals import TypingIntervalTracker

TICK_INTERVAL_S = 0.5
EMPTY_PIXELS: Pixels = np.zeros((0, 0, 4), np.uint8)
#: A segment ends at any of these limits, which bound the cost of a seek and the unit of deletion.
_MAX_SCREENS_PER_SEGMENT = 60
_MAX_RECORDS_PER_SEGMENT = 2000
_MIN_SEGMENTS_PER_BUDGET = 16
#: A seek skips raw JPEGs without decoding them, so this many count as one screen.
_RAW_JPEGS_PER_SCREEN = 4
_MAX_POINTER_MOVES_PER_S = 120
#: Changes that fill more than this ratio of their bounding box are stored as one patch.
_MIN_MERGED_PATCH_RATIO = 0.7


class RawRecordingWriter:
    """Appends frames and events to a raw recording. It is thread-safe, and ignores calls once closed.

    No public method calls another, so that a subclass can defer each of them.
    """

    def __init__(
        self,
        raw_recording: RawRecording,
        header: RecordingHeader,
        run_info: RunInfo,
        budget: StorageBudget,
        journal: Journal,
    ) -> None:
        raw_recording.path.mkdir(parents=True)
        write_atomically(raw_recording.header_file, msgspec.json.encode(header))
        self.is_closed = False
        self.get_run_time = run_info.get_run_time
        self.options = run_info.options
        self.masks = run_info.options.mask
        self.journal = journal
        #: The width and height of the last stored frame, in pixels. Video packets do not set it.
        self.frame_size = 0, 0
        self.raw_recording = raw_recording
        self._budget = budget
        self._lock = threading.RLock()
        self._stored_pixels = EMPTY_PIXELS
        #: The last frame's data and painted boxes, if it was a JPEG.
        self._last_jpeg: tuple[bytes, tuple[Box, ...]] | None = None
        #: The `masked_boxes` of the last frame, if it was a JPEG.
        self._jpeg_masks: tuple[Box, ...] = ()
        self._content_box: Box | None = None
        self._segment_fd = -1
        self._segment_record_count = self._segment_byte_count = self._segment_pixel_count = 0
        self._last_tick_t = self._last_frame_t = 0.0
        self._last_move_t = -1.0
        self._typing_tracker = TypingIntervalTracker()
        #: The newest pointer move that the rate limit skipped. The next tick stores it.
        self._skipped_move: PointerEvent | None = None

    @property
    def frame_interval_s(self) -> float:
        return 1 / self._budget.limit_fps(self.options.fps)

    @property
    def is_stalled(self) -> bool:
        return self.get_run_time() - self._last_tick_t > 4 * TICK_INTERVAL_S

    @property
    def is_ocr_enabled(self) -> bool:
        """Whether frames are searched for secrets before they are stored."""
        return False

    @property
    def last_pixels(self) -> Pixels:
        """The last frame, with `masks` painted. It is empty after a JPEG that was not decoded."""
        return self._stored_pixels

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
        """Stores the changes in `pixels`, which show `region` of a screen of `size`.

        The writer may keep and modify `pixels`. With `is_noise`, the frame is updated but reports no
        change to the edit. `unscanned_boxes` are the parts of the frame that no page scan has
        checked for secrets, or None for all of it: only a writer with OCR uses them.
        """
        self._store_frame(t, size, region, pixels, content_box, self.masks, is_noise)

    def write_jpeg(
        self,
        t: float,
        data: bytes,
        masked_boxes: tuple[Box, ...] = (),
        unscanned_boxes: tuple[Box, ...] | None = (),
    ) -> None:
        """Stores the JPEG `data` as a whole frame. It is decoded only if a part must be hidden.

        `masked_boxes` are hidden like `masks`, in this frame and for pointer events until the next
        one. `unscanned_boxes` has the same meaning as in `write_frame`.
        """
        self._store_jpeg(t, data, self.masks, masked_boxes)

    def write_packet(self, t: float, is_keyframe: bool, data: bytes) -> None:
        """Stores the H.264 frame `data` unchanged. Masked video must use `write_frame`."""
        assert not self.masks
        with self._lock:
            t = self._allocate_frame_time(t)
            # Seeking decodes from a segment's start, so each keyframe begins a segment.
            if is_keyframe and not self.is_closed:
                self._start_segment(t)
            self._append_record(VideoPacket(t), data)

    def mark_screen_empty(self, t: float) -> None:
        """Records that the window or page is gone at `t`. The last frame's pixels remain."""
        with self._lock:
            self._end_typing(t)
            if self._content_box:
                self._content_box = None
                self._append_record(Frame(self._allocate_frame_time(t), *self.frame_size, None, ()))

    def end_typing(self, t: float) -> None:
        """Ends the current typing interval at `t`, as a click or a named key does."""
        with self._lock:
            self._end_typing(t)

    def write_input(self, event: InputEvent) -> None:
        self._store_input(event, self.masks)

    def write_annotation(self, annotation: PageAnnotation) -> None:
        with self._lock:
            self._append_events(annotation)

    def write_tick(self, t: float) -> None:
        """Records that no later record will have a time before `t`."""
        with self._lock:
            if self._skipped_move:
                self._append_events(self._skipped_move)
                self._skipped_move = None
            self._append_events(*self._typing_tracker.on_tick(t))
            self._last_tick_t = max(t, self._last_tick_t)
            self._append_record(Tick(self._last_tick_t))

    def close(self, reason: StopReason, t: float | None = None) -> None:
        """Ends the recording at `t`, by default now."""
        self._end_recording(reason, self.get_run_time() if t is None else t)

    def _store_frame(
        self,
        t: float,
        size: tuple[int, int],
        region: Box,
        pixels: Pixels,
        content_box: Box | None,
        masks: tuple[Box, ...],
        is_noise: bool,
    ) -> None:
        with self._lock:
            if not self.is_closed:
                self._last_jpeg, self._jpeg_masks = None, ()
                self._store_changes(
                    t, Box(0, 0, *size), region, pixels, content_box, masks, is_noise
                )

    def _store_jpeg(
        self, t: float, data: bytes, masks: tuple[Box, ...], masked_boxes: tuple[Box, ...]
    ) -> None:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
        screen = Box(0, 0, width, height)
        blocks = (
            box.align_to_grid(JPEG_BLOCK_SIZE) for box in (*masks, *masked_boxes) if box.area > 0
        )
        painted_boxes = tuple(filter(None, (box.intersect_with(screen) for box in blocks)))
        with self._lock:
            if self.is_closed or ((data, painted_boxes) == self._last_jpeg and self._content_box):
                return
            self._last_jpeg, self._jpeg_masks = (data, painted_boxes), masked_boxes
            if painted_boxes:
                # Smooth upsampling would carry a block's colour into its neighbours.
                pixels = np.empty((height, width, 4), np.uint8)
                simplejpeg.decode_jpeg(data, "BGRX", fastupsample=True, buffer=pixels)
                self._store_changes(
                    t, screen, screen, pixels, screen, painted_boxes, is_noise=False
                )
                return
            self._stored_pixels, self._content_box = EMPTY_PIXELS, screen
            t = self._allocate_frame_time(t)
            self._start_segment_if_due(t, screen)
            self._segment_pixel_count += screen.area // _RAW_JPEGS_PER_SCREEN
            patch = Patch(screen, "jpeg", len(data))
            frame = Frame(t, width, height, screen, (screen,), (patch,), is_raw_jpeg=True)
            self._append_record(frame, data)

    def _store_changes(
        self,
        t: float,
        screen: Box,
        region: Box,
        pixels: Pixels,
        content_box: Box | None,
        masks: tuple[Box, ...],
        is_noise: bool,
    ) -> None:
        paint_masks(pixels, region, masks)
        changes = self._update_stored_pixels(screen, region, pixels, masks)
        if not changes and (content_box is None) == (self._content_box is None):
            return
        self._content_box = content_box
        t, patch_boxes = self._allocate_frame_time(t), changes
        if self._start_segment_if_due(t, screen):
            patch_boxes = (screen,)
        elif len(changes) > 1:
            bounds = compute_bounding_box(changes)
            if sum(box.area for box in changes) > bounds.area * _MIN_MERGED_PATCH_RATIO:
                patch_boxes = (bounds,)
        encoded_patches = [
            encode_patch(pixels if box == region else self._stored_pixels[box.slices], box)
            for box in patch_boxes
        ]
        self._segment_pixel_count += sum(box.area for box in patch_boxes)
        patches = tuple(patch for patch, _ in encoded_patches)
        if is_noise:
            changes = ()
        thumbnails = compute_thumbnails(
            changes, screen, lambda box: self._stored_pixels[box.slices]
        )
        frame = Frame(t, screen.w, screen.h, content_box, changes, patches, thumbnails, masks)
        self._append_record(frame, *(data for _, data in encoded_patches))

    def _update_stored_pixels(
        self, screen: Box, region: Box, pixels: Pixels, masks: tuple[Box, ...]
    ) -> tuple[Box, ...]:
        """Applies `pixels` to `region` of the stored frame, and returns the boxes that changed."""
        is_new_size = self._stored_pixels.shape[1::-1] != screen[2:]
        if is_new_size:
            self._stored_pixels = np.zeros((screen.h, screen.w, 4), np.uint8)
            paint_masks(self._stored_pixels, screen, masks)
        previous_pixels = self._stored_pixels[region.slices]
        changes = find_changed_boxes(previous_pixels, pixels, is_approximate=True)
        if region == screen and (changes or is_new_size):
            self._stored_pixels = pixels
        else:
            for box in changes:
                previous_pixels[box.slices] = pixels[box.slices]
        if is_new_size:
            return (screen,)
        return tuple(box.translate_by(region.x, region.y) for box in changes)

    def _store_input(self, event: InputEvent, masks: tuple[Box, ...]) -> None:
        with self._lock:
            if isinstance(event, TypingEvent):
                self._append_events(*self._typing_tracker.on_key(event.t))
            elif isinstance(event, KeyEvent):
                self._end_typing(event.t)
                self._append_events(event)
            else:
                for visible_event in filter_masked_input(event, (*masks, *self._jpeg_masks)):
                    self._store_pointer_event(visible_event)

    def _store_pointer_event(self, event: PointerEvent | ScrollEvent) -> None:
        if isinstance(event, ScrollEvent) or event.phase == "down":
            self._end_typing(event.t)
        elif event.phase == "move" and not event.finger_id:
            if event.t - self._last_move_t < 1 / _MAX_POINTER_MOVES_PER_S:
                self._skipped_move = event
                return
            self._last_move_t, self._skipped_move = event.t, None
        self._append_events(event)

    def _end_typing(self, t: float) -> None:
        self._append_events(*self._typing_tracker.end_interval(t))

    def _end_recording(self, reason: StopReason, t: float) -> None:
        with self._lock:
            if not self.is_closed and self._segment_fd >= 0:
                t = max(t, self._last_frame_t)
                for record in self._typing_tracker.end_interval(t):
                    self._write_record(record)
                self._write_record(RecordingEnd(t, reason))
                os.close(self._segment_fd)
            # The pixels may be a display's shared memory, which a reference would keep mapped.
            self.is_closed, self._stored_pixels = True, EMPTY_PIXELS

    def _append_events(self, *events: InputEvent | PageAnnotation) -> None:
        for event in events:
            self._append_record(msgspec.structs.replace(event, t=max(event.t, self._last_tick_t)))

    def _allocate_frame_time(self, t: float) -> float:
        """Returns `t`, raised if necessary to follow the last tick and the last frame."""
        self._last_frame_t = max(t, self._last_tick_t, self._last_frame_t + 0.001)
        return self._last_frame_t

    def _start_segment_if_due(self, t: float, screen: Box) -> bool:
        """Returns whether it started a segment, which must then begin with a whole frame."""
        is_due = self.frame_size != screen[2:] or self._is_segment_full(screen)
        self.frame_size = screen.w, screen.h
        if is_due:
            self._start_segment(t)
        return is_due

    def _is_segment_full(self, screen: Box) -> bool:
        return (
            self._segment_pixel_count > screen.area * _MAX_SCREENS_PER_SEGMENT
            or self._segment_record_count > _MAX_RECORDS_PER_SEGMENT
            or self._segment_byte_count > self._budget.max_bytes / _MIN_SEGMENTS_PER_BUDGET
        )

    def _start_segment(self, t: float) -> None:
        try:
            self.raw_recording.path.mkdir(parents=True, exist_ok=True)
            fd = record_file.open_for_append(self.raw_recording.get_segment_path(t))
        except OSError as error:
            self._handle_write_error(error)
            return
        if self._segment_fd >= 0:
            os.close(self._segment_fd)
        self._segment_fd = fd
        self._segment_record_count = self._segment_byte_count = self._segment_pixel_count = 0

    def _append_record(self, record: Record, *payloads: bytes) -> None:
        """Writes `record` and charges it to the budget. Records before the first frame are dropped."""
        if self.is_closed or self._segment_fd < 0:
            return
        byte_count = self._write_record(record, *payloads)
        self._segment_record_count += 1
        self._segment_byte_count += byte_count
        if not self._budget.consume_bytes(byte_count):
            self.journal.add_warning(
                "size-limit",
                f"The recording ended at its size limit of {formatting.format_size(self._budget.max_bytes)}. "
                "Raise --max-size, free some disk or lower --fps.",
            )
            self._end_recording("limit", self.get_run_time())

    def _write_record(self, record: Record, *payloads: bytes) -> int:
        """Returns the number of bytes written."""
        try:
            return record_file.append_record(self._segment_fd, record, *payloads)
        except OSError as error:
            self._handle_write_error(error)
            return 0

    def _handle_write_error(self, error: OSError) -> None:
        self.is_closed = True
        self.journal.add_warning(
            "capture-failed",
            f"Capture stopped, as the raw recording cannot be written: {error.strerror or error}. "
            "Free some disk, or choose another --output-dir.",
        )
