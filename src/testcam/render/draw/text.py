"""Renders a line of text, with system fonts as fallbacks for glyphs that the bundled font lacks."""

import itertools
import logging
import re
import subprocess
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from testcam.font import FONT_FILE

logger = logging.getLogger(__name__)

Coverage = NDArray[np.float32]

_Face = tuple[str, int]
_BUNDLED_FACE: _Face = FONT_FILE, 0
_MAX_CHARACTERS = 300
_LINE_HEIGHT = 1.4
#: Text is rendered at this multiple of its size, since hinting spaces small glyphs unevenly.
_OVERSAMPLE = 3
#: Added to each space of the bundled font, whose spaces are too narrow at small sizes.
_EXTRA_WORD_SPACING_EM = 0.09


@lru_cache(32)
def _load_font(face: _Face, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(face[0], size * _OVERSAMPLE, face[1])


@lru_cache(4096)
def _has_glyph(face: _Face, character: str) -> bool:
    font = _load_font(face, 8)
    return bytes(font.getmask(character)) != bytes(font.getmask("\U0010ffff"))


_fallback_faces: list[_Face] = []


@lru_cache(4096)
def _find_face(character: str) -> _Face:
    if character.isascii():
        return _BUNDLED_FACE
    if known := next(
        (face for face in (_BUNDLED_FACE, *_fallback_faces) if _has_glyph(face, character)), None
    ):
        return known
    pattern = f"sans-serif:color=false:scalable=true:charset={ord(character):x}"
    try:
        command = ["fc-match", "--format", "%{index} %{file}", pattern]
        index, path = subprocess.check_output(command, text=True, timeout=10).split(" ", 1)
        if _has_glyph(face := (path, int(index)), character):
            _fallback_faces.append(face)
            return face
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        logger.debug("fc-match found no fallback font: %s", type(error).__name__)
    return _BUNDLED_FACE


def _iter_runs(text: str, size: int) -> Iterator[tuple[ImageFont.FreeTypeFont, str, float]]:
    """Split `text` into runs, and yield each run's font, text and width."""
    # A space takes the face before it, so that right-to-left words stay in one run.
    faces = itertools.accumulate(
        text, lambda face, c: face if c == " " else _find_face(c), initial=_BUNDLED_FACE
    )
    pairs = zip(itertools.islice(faces, 1, None), text, strict=True)
    for face, group in itertools.groupby(pairs, key=lambda pair: pair[0]):
        font, run = _load_font(face, size), "".join(character for _, character in group)
        for part in re.split("(?<= )", run) if face == _BUNDLED_FACE else [run]:
            gap = font.size * _EXTRA_WORD_SPACING_EM * part.endswith(" ")
            yield font, part, font.getlength(part) + gap


def measure_width(text: str, size: int) -> float:
    return sum(length for _, _, length in _iter_runs(text, size)) / _OVERSAMPLE


def truncate_text(text: str, size: int, max_width: float, *, keep_end: bool = False) -> str:
    text = " ".join(text.split())
    count = min(len(text), _MAX_CHARACTERS)
    while True:
        truncated = "…" + text[len(text) - count :] if keep_end else text[:count] + "…"
        truncated = text if count == len(text) else truncated
        if not count or (width := measure_width(truncated, size)) <= max_width:
            return truncated
        count = max(0, min(count - 1, int(count * max_width / width)))


def wrap_text(text: str, size: int, max_width: float) -> list[str]:
    """Wrap `text` to at most two lines of `max_width`, and truncate the rest."""
    text = " ".join(text.split())
    first = truncate_text(text, size, max_width)
    if first == text:
        return [text]
    split_index = first.rfind(" ", len(first) // 2) + 1 or len(first) - 1
    return [text[:split_index], truncate_text(text[split_index:], size, max_width)]


@lru_cache(64)
def render_text(text: str, size: int) -> Coverage:
    image_size = int(measure_width(text, size)) + 2, round(size * _LINE_HEIGHT)
    image = Image.new("L", [side * _OVERSAMPLE for side in image_size])
    draw, x = ImageDraw.Draw(image), 0.0
    for font, run, length in _iter_runs(text, size):
        draw.text((x, round(size * 1.06) * _OVERSAMPLE), run, 255, font, anchor="ls")
        x += length
    return np.asarray(image.reduce(_OVERSAMPLE), np.float32) / np.float32(255)
