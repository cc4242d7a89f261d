"""Turns the text that was recognised in a frame into the boxes that must be covered."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from testcam.capture.ocr.matcher import SecretMatch, SecretMatcher
from testcam.capture.ocr.messages import RecognizedLines, Word
from testcam.geometry import Box, compute_bounding_box

#: The largest gap between two lines of one wrapped text, as a multiple of the line's height.
_MAX_LINE_GAP_RATIO = 1.6
_MIN_MARGIN = 3


@dataclass(frozen=True)
class TextLine:
    #: In the frame's pixels.
    box: Box
    words: tuple[Word, ...]
    #: The words, joined by spaces.
    text: str
    #: The x coordinate in the frame that the boxes of `words` are relative to.
    origin_x: int


def iter_text_lines(region: Box, recognized_lines: RecognizedLines) -> Iterator[TextLine]:
    """Positions the `recognized_lines` of `region` in the frame."""
    for words in recognized_lines:
        box = compute_bounding_box(word.box for word in words).translate_by(region.x, region.y)
        # The region's bounds are exact, while Tesseract's omit characters that it did not read.
        if len(recognized_lines) == 1 and region.h < 3 * box.h:
            box = region
        yield TextLine(box, words, " ".join(word.text for word in words), region.x)


def find_secret_boxes(lines: list[TextLine], matcher: SecretMatcher) -> list[Box]:
    """Returns a box around each secret in `lines`, including one that wraps to the next line."""
    boxes = []
    lines = sorted(lines, key=lambda line: line.box.y)
    tops = [line.box.y for line in lines]
    for line in lines:
        boxes += [_compute_cover(line, match) for match in matcher.find_matches(line.text)]
        first_index = bisect.bisect_left(tops, line.box.y - line.box.h)
        last_index = bisect.bisect_right(tops, line.box.bottom + line.box.h * _MAX_LINE_GAP_RATIO)
        for next_line in lines[first_index:last_index]:
            if _is_continuation(line.box, next_line.box):
                boxes += _iter_wrapped_covers(line, next_line, matcher)
    return boxes


def add_margin(box: Box) -> Box:
    """Expands the `box` of a text to include its dots, underscores and antialiasing."""
    return box.expand_by(max(_MIN_MARGIN, box.h // 5))


def _is_continuation(box: Box, next_box: Box) -> bool:
    """Returns whether the text in `next_box` may follow that in `box`, on its row or the next."""
    if next_box.y >= box.y + box.h * 0.7:
        return next_box.x < box.right
    return next_box.bottom > box.y and box.x < next_box.x < box.right + 2 * box.h


def _iter_wrapped_covers(
    line: TextLine, next_line: TextLine, matcher: SecretMatcher
) -> Iterator[Box]:
    break_index = len(line.text)
    for match in matcher.find_matches(line.text + next_line.text):
        if match.start < break_index < match.end:
            yield _compute_cover(line, match._replace(end=break_index))
            yield _compute_cover(next_line, match._replace(start=0, end=match.end - break_index))


def _compute_cover(line: TextLine, match: SecretMatch) -> Box:
    """Returns the box of the words of `line` that hold `match`, or the misread rest of its secret."""
    secret_start = match.start - match.missing_before_count
    secret_end = match.end + match.missing_after_count
    indices, start = [], 0
    for index, word in enumerate(line.words):
        end = start + len(word.text)
        is_matched = start < match.end and match.start < end
        if is_matched or secret_start <= (start + end) / 2 <= secret_end:
            indices.append(index)
        start = end + 1
    # Word boxes are approximate, so the cover reaches to the neighbouring words.
    # At the line's end it includes the arms of a letter such as F, which have no vertical edge.
    left, right = line.box.x, line.box.right + line.box.h // 3
    first_word, last_word = line.words[indices[0]], line.words[indices[-1]]
    if indices[0] > 0:
        previous_right = line.words[indices[0] - 1].box.right + _MIN_MARGIN
        left = line.origin_x + min(previous_right, first_word.box.x)
    if indices[-1] < len(line.words) - 1:
        next_left = line.words[indices[-1] + 1].box.x - _MIN_MARGIN
        right = line.origin_x + max(next_left, last_word.box.right)
    return add_margin(Box.from_edges(left, line.box.y, right, line.box.bottom))
