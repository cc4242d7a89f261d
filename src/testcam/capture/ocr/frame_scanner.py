"""Finds the secrets in the successive frames of one screen."""

import concurrent.futures
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from testcam.capture.ocr.clipped_text import MAX_EDGE_DISTANCE, has_clipped_token
from testcam.capture.ocr.covers import TextLine, add_margin, find_secret_boxes, iter_text_lines
from testcam.capture.ocr.messages import RecognizedLines, RecognizeRequest
from testcam.capture.ocr.pending_frame import PendingFrame
from testcam.capture.ocr.schedule import LiveSchedule, ReadAction
from testcam.capture.ocr.service import OcrService
from testcam.capture.ocr.text_regions import GrayPixels, TextRegionFinder, detect_edges
from testcam.geometry import Box, compute_bounding_box, merge_boxes
from testcam.storage.pixels import Pixels

_POLL_INTERVAL_S = 0.05
#: A cover stays while the mean difference of the pixels under it is below this, as a codec's is.
_MAX_NOISE_DIFFERENCE = 6


class _Cover(NamedTuple):
    box: Box
    gray_pixels: GrayPixels


class ScanResult(NamedTuple):
    covers: tuple[Box, ...]
    #: Whether some of `covers` hide lines that were not read in time.
    has_unread_lines: bool = False


class _RegionText(NamedTuple):
    lines: list[TextLine]
    has_clipped_token: bool


class FrameScanner:
    def __init__(self, service: OcrService, schedule: LiveSchedule) -> None:
        self._service, self._schedule = service, schedule
        self._gray_pixels: GrayPixels = np.zeros((0, 0), np.uint8)
        #: The bounding box of the changes since the last scan.
        self._changed_box = Box(0, 0, 0, 0)
        self._unscanned_boxes: tuple[Box, ...] = ()
        self._region_finder = TextRegionFinder()
        #: The regions of the last scan that were read.
        self._text_by_region: dict[Box, _RegionText] = {}
        self._secret_covers: list[_Cover] = []

    def update_pixels(self, pixels: Pixels, region: Box) -> None:
        """Takes the screen's `pixels`, which have changed only in `region` since the last call."""
        if self._gray_pixels.shape != pixels.shape[:2]:
            self._gray_pixels = np.zeros(pixels.shape[:2], np.uint8)
            region = Box(0, 0, *pixels.shape[1::-1])
            self._unscanned_boxes = ()
        data = np.ascontiguousarray(pixels[region.slices])
        image = Image.frombuffer("RGB", region[2:], data, "raw", "BGRX", 0, 1)
        self._gray_pixels[region.slices] = np.asarray(image.convert("L"))
        self._changed_box = (
            compute_bounding_box((self._changed_box, region)) if self._changed_box.area else region
        )

    def update_jpeg(self, data: bytes) -> None:
        self._gray_pixels = simplejpeg.decode_jpeg(data, "GRAY")[..., 0]
        self._unscanned_boxes = ()

    def scan_frame(self, frame: PendingFrame) -> ScanResult | None:
        """Returns the boxes to cover in `frame`, whose pixels were passed last, or None to drop it.

        It blocks until the schedule gives up or every line is read, and may raise `OcrError`.
        """
        regions = self._find_regions(frame)
        requests = {
            region: RecognizeRequest(region.w, region.h, self._gray_pixels[region.slices].tobytes())
            for region in regions
            if region not in self._text_by_region
        }
        client = self._service.get_client()
        results = {request: client.get_cached_lines(request) for request in requests.values()}
        if self._read_regions(frame, results) is ReadAction.DROP:
            return None
        for region, request in requests.items():
            if (recognized_lines := results[request]) is not None:
                self._text_by_region[region] = _RegionText(
                    list(iter_text_lines(region, recognized_lines)),
                    has_clipped_token(self._gray_pixels, region, recognized_lines),
                )
        illegible_boxes = [
            add_margin(region)
            for region in regions
            if region not in self._text_by_region or self._text_by_region[region].has_clipped_token
        ]
        covers = _clip_boxes(illegible_boxes + self._find_secret_boxes(frame.screen), frame.screen)
        return ScanResult(tuple(sorted(covers)), has_unread_lines=None in results.values())

    def _find_regions(self, frame: PendingFrame) -> list[Box]:
        """Returns the text regions of `frame`, and forgets the text of those that have changed."""
        if frame.unscanned_boxes != self._unscanned_boxes:
            self._region_finder, self._text_by_region = TextRegionFinder(), {}
        self._unscanned_boxes = frame.unscanned_boxes
        bounds = compute_bounding_box(frame.unscanned_boxes)
        gray_pixels = self._gray_pixels[bounds.slices]
        edges = detect_edges(gray_pixels)
        if bounds not in frame.unscanned_boxes:
            is_unscanned = np.zeros_like(edges)
            for box in frame.unscanned_boxes:
                is_unscanned[box.translate_by(-bounds.x, -bounds.y).slices] = True
            edges &= is_unscanned
        changed_box = self._changed_box.translate_by(-bounds.x, -bounds.y)
        regions = [
            box.translate_by(bounds.x, bounds.y).expand_by(1).intersect_with(bounds) or box
            for box in self._region_finder.find_regions(gray_pixels, edges, changed_box)
        ]
        stale_box = self._changed_box.expand_by(MAX_EDGE_DISTANCE)
        self._text_by_region = {
            region: self._text_by_region[region]
            for region in regions
            if region in self._text_by_region and not region.intersect_with(stale_box)
        }
        self._changed_box = Box(0, 0, 0, 0)
        return regions

    def _find_secret_boxes(self, screen: Box) -> list[Box]:
        lines = [line for text in self._text_by_region.values() for line in text.lines]
        boxes = find_secret_boxes(lines, self._service.get_matcher())
        boxes = _clip_boxes([*boxes, *self._iter_unchanged_covers()], screen)
        self._secret_covers = [_Cover(box, self._gray_pixels[box.slices].copy()) for box in boxes]
        return boxes

    def _read_regions(
        self, frame: PendingFrame, results: dict[RecognizeRequest, RecognizedLines | None]
    ) -> ReadAction | None:
        """Fills in the missing `results`. Returns the action that ended it early, if one did."""
        while requests := [request for request, lines in results.items() if lines is None]:
            action = self._schedule.choose_action(frame)
            if action in (ReadAction.DROP, ReadAction.HIDE):
                return action
            is_urgent = action is ReadAction.READ_AT_NORMAL_PRIORITY
            client = self._service.get_client()
            futures = [client.submit_request(request, is_urgent) for request in requests]
            try:
                while not futures[-1].done() and self._schedule.choose_action(frame) is action:
                    start_cpu_s = client.urgent_cpu_s
                    concurrent.futures.wait(futures[-1:], _POLL_INTERVAL_S)
                    self._schedule.consume_urgent_time(client.urgent_cpu_s - start_cpu_s)
            finally:
                for future in reversed(futures):
                    future.cancel()
            for request, future in zip(requests, futures, strict=True):
                if future.done() and not future.cancelled():
                    results[request] = future.result()
        return None

    def _iter_unchanged_covers(self) -> Iterator[Box]:
        """Yields the last frame's covers whose pixels remain, in case their line is now misread."""
        for box, previous_pixels in self._secret_covers:
            pixels = self._gray_pixels[box.slices]
            if pixels.shape == previous_pixels.shape:
                difference = np.abs(pixels.astype(np.int16) - previous_pixels)
                if difference.mean() < _MAX_NOISE_DIFFERENCE:
                    yield box


def _clip_boxes(boxes: list[Box], screen: Box) -> list[Box]:
    return merge_boxes(filter(None, (box.intersect_with(screen) for box in boxes)))
