"""Encodes a rectangle of pixels: losslessly for user interfaces, and as JPEG for photographic
content.
"""

import contextlib
from collections.abc import Iterator

import lz4.block
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from testcam.errors import CorruptRecordingError
from testcam.geometry import Box
from testcam.options.values import MAX_SIDE_PIXELS
from testcam.storage.records import Patch

#: Rows, columns, then blue, green, red and an unused byte.
Pixels = NDArray[np.uint8]

MASK_COLOR = (58, 50, 46, 0)
#: The side of a JPEG block. Each pixel of a block carries information about the others.
JPEG_BLOCK_SIZE = 16
#: Filling whole pixels is many times faster than filling their four bytes.
_MASK_PIXEL = np.array(MASK_COLOR, np.uint8).view(np.uint32)[0]
_JPEG_QUALITY = 85
_ALWAYS_LOSSLESS_AREA = 160 * 160
_SAMPLED_ROWS = 24
#: The densest text packs to 0.6 bytes per pixel; photographs and gradients in motion do not.
_PHOTOGRAPHIC_BYTES_PER_PIXEL = 1.0
_LZ4_ACCELERATION = 12


@contextlib.contextmanager
def translate_decode_errors() -> Iterator[None]:
    """Raise `CorruptRecordingError` for an error in decoding stored pixels, which have no checksum."""
    try:
        yield
    except (ValueError, lz4.block.LZ4BlockError) as error:
        raise CorruptRecordingError(error) from None


def encode_patch(pixels: Pixels, box: Box) -> tuple[Patch, bytes]:
    """Encode `pixels`, which show the part `box` of the screen."""
    pixels = np.ascontiguousarray(pixels)
    if box.area > _ALWAYS_LOSSLESS_AREA and _is_photographic(pixels):
        data = simplejpeg.encode_jpeg(pixels, _JPEG_QUALITY, "BGRX", "420", fastdct=True)
        return Patch(box, "jpeg", len(data)), data
    data = lz4.block.compress(pixels, "fast", False, _LZ4_ACCELERATION)
    return Patch(box, "lz4", len(data)), data


def _is_photographic(pixels: Pixels) -> bool:
    sample = pixels[:: max(1, len(pixels) // _SAMPLED_ROWS)].tobytes()
    return len(lz4.block.compress(sample)) > len(sample) / 4 * _PHOTOGRAPHIC_BYTES_PER_PIXEL


@translate_decode_errors()
def decode_patch(patch: Patch, data: bytes) -> Pixels:
    shape = patch.box.h, patch.box.w, 4
    if patch.codec == "jpeg":
        decoded: Pixels = simplejpeg.decode_jpeg(data, "BGRX", buffer=np.empty(shape, np.uint8))
        return decoded
    raw = lz4.block.decompress(data, patch.box.area * 4, return_bytearray=True)
    return np.frombuffer(raw, np.uint8).reshape(shape)


def check_frame_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PIXELS:
        raise CorruptRecordingError(f"a frame is over the limit of {MAX_SIDE_PIXELS} pixels a side")


def paint_masks(pixels: Pixels, pixels_box: Box, masks: tuple[Box, ...]) -> None:
    """Paint `masks` over `pixels`, which show the part `pixels_box` of the screen."""
    for mask in masks:
        if masked_box := mask.intersect_with(pixels_box):
            pixels[masked_box.translate_by(-pixels_box.x, -pixels_box.y).slices].view(np.uint32)[
                :
            ] = _MASK_PIXEL
