"""Reconstructs the screen of a raw recording at any time, moving forwards."""

from collections.abc import Iterator

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from testcam.errors import CorruptRecordingError
from testcam.geometry import Box
from testcam.storage import record_file
from testcam.storage.changes import find_changed_boxes
from testcam.storage.decoded_video import H264Decoder, find_changed_bounds, to_pixels
from testcam.storage.directories import RawRecording
from testcam.storage.mask_labels import build_mask_labels, make_fully_masked_image
from testcam.storage.pixels import (
    JPEG_BLOCK_SIZE,
    Pixels,
    check_frame_size,
    decode_patch,
    paint_masks,
)
from testcam.storage.reader import RawRecordingReader, StoredRecord
from testcam.storage.records import Frame, Patch, Record, VideoPacket
from testcam.storage.stable_spans import StableSpans

#: A new patch is compared with this many pending ones, to drop those that it covers.
_MAX_COMPARED_PATCHES = 16
_MAX_PENDING_PATCHES = 256


class Playback:
    def __init__(
        self, raw_recording: RawRecording, start_t: float, masks: tuple[Box, ...] = ()
    ) -> None:
        self._pixels: Pixels = np.zeros((0, 0, 4), np.uint8)
        self._stable_spans = StableSpans(raw_recording) if masks else None
        #: Shown instead of the screen while the display is rotated, so that the masks may not hold.
        self._masked_pixels: Pixels | None = None
        self._given_masks = self._masks = masks
        #: The boxes that capture masked in the last frame, and those that have labels.
        self._masked_boxes: tuple[Box, ...] = ()
        self._labeled_boxes: tuple[Box, ...] = ()
        self._labels: list[tuple[Box, Pixels]] = []
        self._reader = RawRecordingReader(raw_recording, start_t)
        self._records: Iterator[StoredRecord] = iter(())
        self._next_record: StoredRecord | None = None
        self._pending_patches: list[tuple[Patch, record_file.RecordFileReader[Record], int]] = []
        self._dirty: list[Box] = []
        self._decoder, self._converter = H264Decoder(), VideoReformatter()
        self._decoded: av.VideoFrame | None = None
        self._converted: av.VideoFrame | None = None

    @property
    def pixels(self) -> Pixels:
        return self._pixels if self._masked_pixels is None else self._masked_pixels

    def advance_to(self, t: float) -> list[Box]:
        """Advance to time `t`, and return the boxes that were redrawn."""
        while (stored := self._next_record or self._read_next_frame()) and (
            stored.record.t <= t or not (self._pixels.size or self._decoded)
        ):
            self._next_record = None
            if isinstance(stored.record, Frame):
                # A device's recording turns from packets to frames when a secret becomes known.
                self._decoded = None
                self._queue_patches(stored.record, stored)
            else:
                self._decoded = (
                    self._decoder.decode_packet(
                        stored.segment_reader.read_payload(stored.payload_extent)
                    )
                    or self._decoded
                )
        self._next_record = stored
        self._draw_patches()
        if (frame := self._decoded) and frame is not self._converted:
            self._resize_pixels(frame.width, frame.height)
            if changed_box := find_changed_bounds(self._converted, frame):
                self._put_pixels(changed_box, to_pixels(frame, changed_box, self._converter))
            self._converted = frame
        self._draw_labels()
        dirty, self._dirty = self._dirty, []
        if self._stable_spans and (
            self._masked_pixels is not None or not self._stable_spans.is_stable_at(t)
        ):
            self._masked_pixels = (
                None
                if self._stable_spans.is_stable_at(t)
                else make_fully_masked_image(self._pixels)
            )
            return [Box(0, 0, *self._pixels.shape[1::-1])]
        return dirty

    def _draw_labels(self) -> None:
        screen = Box(0, 0, *self._pixels.shape[1::-1])
        masked_boxes = tuple(
            filter(
                None, (box.intersect_with(screen) for box in (*self._masked_boxes, *self._masks))
            )
        )
        if masked_boxes != self._labeled_boxes:
            # Where a box has moved a little, no patch has painted over its old label.
            paint_masks(self._pixels, screen, masked_boxes)
            self._dirty += masked_boxes
            self._labeled_boxes, self._labels = (
                masked_boxes,
                build_mask_labels(masked_boxes, screen),
            )
        for label_box, label_pixels in self._labels:
            if any(label_box.intersect_with(box) for box in self._dirty):
                self._pixels[label_box.slices] = label_pixels
                self._dirty.append(label_box)

    def _read_next_frame(self) -> StoredRecord | None:
        for _ in range(2):
            for stored in self._records:
                if isinstance(stored.record, Frame | VideoPacket):
                    return stored
            self._records = self._reader.read()
        return None

    def _queue_patches(self, frame: Frame, stored: StoredRecord) -> None:
        """Queue the patches of `frame` undecoded, since most of those in a cut interval are painted
        over.
        """
        self._resize_pixels(frame.width, frame.height)
        if frame.patches:
            self._masked_boxes = frame.masked_boxes
        if frame.is_raw_jpeg:
            # The decoder blends a block's colour one pixel into its neighbours.
            self._masks = tuple(
                mask.align_to_grid(JPEG_BLOCK_SIZE).expand_by(1) for mask in self._given_masks
            )
        offset = stored.payload_extent.offset
        for patch in frame.patches:
            self._pending_patches[-_MAX_COMPARED_PATCHES:] = [
                old
                for old in self._pending_patches[-_MAX_COMPARED_PATCHES:]
                if not patch.box.contains_box(old[0].box)
            ]
            self._pending_patches.append((patch, stored.segment_reader, offset))
            offset += patch.size_bytes
        if len(self._pending_patches) > _MAX_PENDING_PATCHES:
            self._draw_patches()
            self._dirty = [Box(0, 0, frame.width, frame.height)]

    def _resize_pixels(self, width: int, height: int) -> None:
        if self._pixels.shape[1::-1] != (width, height):
            check_frame_size(width, height)
            self._pixels = np.zeros((height, width, 4), np.uint8)
            self._pending_patches, self._dirty = [], [Box(0, 0, width, height)]

    def _draw_patches(self) -> None:
        for patch, segment, offset in self._pending_patches:
            if self._pixels[patch.box.slices].shape[1::-1] != patch.box[2:]:
                raise CorruptRecordingError("a patch lies outside its frame")
            self._put_pixels(
                patch.box,
                decode_patch(
                    patch, segment.read_payload(record_file.Extent(offset, patch.size_bytes))
                ),
            )
        self._pending_patches = []

    def _put_pixels(self, box: Box, pixels: Pixels) -> None:
        paint_masks(pixels, box, self._masks)
        if pixels.shape == self._pixels.shape:
            # Capture stores everything when much has changed, and leaves the comparison to us.
            self._dirty += find_changed_boxes(self._pixels, pixels)
            self._pixels = pixels
        else:
            self._dirty.append(box)
            self._pixels[box.slices] = pixels
