"""Finds the changes in decoded video that exceed codec noise.

Few blocks differ at all between two frames, so only those are examined.
"""

from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from testcam.geometry import Box
from testcam.storage.changes import find_bounding_boxes
from testcam.storage.decoded_video import BLOCK_SIZE, PLANE_SUBSAMPLING, get_planes

#: Noise averages out over a cell of this many pixels a side. A thin real line does not.
_CELL_SIZE = 4
_CELLS_PER_BLOCK = BLOCK_SIZE // _CELL_SIZE
#: Thresholds are out of 255. A line of one pixel moves its cell by a quarter of its contrast, so
#: this passes mid-grey text on white, and not what a keyframe does to a static image.
_CELL_THRESHOLD = 16
#: A stroke that moves inside its cell leaves the mean as it was, but not the samples.
#: One luma sample must move by this much, since ringing around sharp text moves it by less.
_SAMPLE_THRESHOLD = 80
#: A faint change counts where it moves a whole block the same way: a block's mean is almost free
#: of noise, so a tint or a dimmed button shows in it.
_BLOCK_THRESHOLD = 5

#: The rows and the columns of some blocks.
BlockIndices = tuple[NDArray[np.intp], ...]


class VideoChangeDetector:
    """Finds the changes that the cut keeps. Fainter ones are still shown inside kept spans."""

    def __init__(self) -> None:
        self._grid: _BlockGrid | None = None

    def detect_changes(self, frame: av.VideoFrame) -> list[Box]:
        screen = Box(0, 0, frame.width, frame.height)
        if self._grid and self._grid.screen == screen:
            return self._grid.detect_changes(frame)
        self._grid = _BlockGrid(frame)
        return [screen]


class _BlockGrid:
    """For frames of one size. Every array is padded to whole blocks."""

    def __init__(self, frame: av.VideoFrame) -> None:
        self.screen = Box(0, 0, frame.width, frame.height)
        _, _, columns, rows = self.screen.to_grid_cells(BLOCK_SIZE)
        shapes = [
            (rows * BLOCK_SIZE // step, columns * BLOCK_SIZE // step) for step in PLANE_SUBSAMPLING
        ]
        self._planes, self._previous_planes = (
            [np.zeros(s, np.uint8) for s in shapes] for _ in range(2)
        )
        #: The mean of each plane in each cell.
        self._cells = np.zeros((3, rows * _CELLS_PER_BLOCK, columns * _CELLS_PER_BLOCK), np.uint8)
        #: Blocks in which a sharp change may have hidden a faint one around it.
        self._blocks_to_recheck = np.zeros((rows, columns), np.bool_)
        self._update_cells(np.nonzero(self._load_frame(frame)))
        #: Each cell as it was when it last counted as changed, so that a slow fade adds up.
        self._reference_cells, self._reference_luma = self._cells.copy(), self._planes[0].copy()

    def detect_changes(self, frame: av.VideoFrame) -> list[Box]:
        block_indices = np.nonzero(self._load_frame(frame) | self._blocks_to_recheck)
        self._blocks_to_recheck[:] = False
        if not len(block_indices[0]):
            return []
        luma, cells = self._update_cells(block_indices)
        reference = np.stack(
            [_get_blocks(plane, _CELLS_PER_BLOCK, block_indices) for plane in self._reference_cells]
        )
        jumps = _find_sample_jumps(
            _get_blocks(self._reference_luma, BLOCK_SIZE, block_indices), luma
        )
        changed_cells = _find_changed_cells(np.subtract(cells, reference, dtype=np.int16), jumps)
        if not changed_cells.any():
            return []
        diff_mask = np.zeros(self._cells.shape[1:], np.bool_)
        _set_blocks(diff_mask, block_indices, changed_cells)
        boxes = [
            box.scale_by(_CELL_SIZE)
            for box in find_bounding_boxes(diff_mask, _CELL_SIZE, _CELL_SIZE)
        ]
        for box in boxes:
            self._update_reference(box)
        return [box.intersect_with(self.screen) or self.screen for box in boxes]

    def _load_frame(self, frame: av.VideoFrame) -> NDArray[np.bool_]:
        """Returns which blocks differ from those of the frame before."""
        self._planes, self._previous_planes = self._previous_planes, self._planes
        rows, columns = self._blocks_to_recheck.shape
        diff_mask = np.zeros((rows, columns), np.bool_)
        for new, old, source in zip(
            self._planes, self._previous_planes, get_planes(frame), strict=True
        ):
            new[: source.shape[0], : source.shape[1]] = source
            # Eight samples compare as fast as one, and the flags of a block's row are one word.
            flags = new.view(np.uint64) != old.view(np.uint64)
            words = flags.view(f"u{flags.shape[1] // columns}")
            diff_mask |= words.reshape(rows, -1, columns).max(axis=1) != 0
        return diff_mask

    def _update_cells(
        self, block_indices: BlockIndices
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Returns those blocks' luma, and their cells."""
        samples = [
            _get_blocks(p, BLOCK_SIZE // s, block_indices)
            for p, s in zip(self._planes, PLANE_SUBSAMPLING, strict=True)
        ]
        cells = np.stack([_compute_cell_means(blocks) for blocks in samples])
        for plane, means in zip(self._cells, cells, strict=True):
            _set_blocks(plane, block_indices, means)
        return samples[0], cells

    def _update_reference(self, box: Box) -> None:
        cells = box.to_grid_cells(_CELL_SIZE).slices
        self._reference_cells[:, *cells] = self._cells[:, *cells]
        self._reference_luma[box.slices] = self._planes[0][box.slices]
        self._blocks_to_recheck[box.to_grid_cells(BLOCK_SIZE).slices] = True


def _get_block_rows(plane: NDArray[Any], side: int) -> NDArray[np.void]:
    """By a block's row and column, and then its own row, which is copied as one item."""
    items = plane.view(f"V{side}")
    return items.reshape(-1, side, items.shape[1]).swapaxes(1, 2)


def _get_blocks(
    plane: NDArray[np.uint8], side: int, block_indices: BlockIndices
) -> NDArray[np.uint8]:
    """By block, row and column."""
    blocks = np.ascontiguousarray(_get_block_rows(plane, side)[block_indices])
    return blocks.view(np.uint8).reshape(-1, side, side)


def _set_blocks(plane: NDArray[Any], block_indices: BlockIndices, blocks: NDArray[Any]) -> None:
    side = blocks.shape[-1]
    _get_block_rows(plane, side)[block_indices] = blocks.view(f"V{side}")[..., 0]


def _compute_cell_means(blocks: NDArray[np.uint8]) -> NDArray[np.uint8]:
    side = blocks.shape[-1]
    column = Image.frombuffer("L", (side, len(blocks) * side), blocks, "raw", "L", 0, 1)
    means = np.asarray(column.reduce(side // _CELLS_PER_BLOCK))
    return means.reshape(-1, _CELLS_PER_BLOCK, _CELLS_PER_BLOCK)


def _find_sample_jumps(before: NDArray[np.uint8], after: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The cells in which any one sample differs by more than noise does."""
    distance = np.maximum(before, after)
    distance -= np.minimum(before, after)
    # A cell's row of flags is one word.
    words = (distance > _SAMPLE_THRESHOLD).view(f"u{_CELL_SIZE}")
    first, second, third, fourth = (words[:, row::_CELL_SIZE] for row in range(_CELL_SIZE))
    return np.asarray((first | second | third | fourth) != 0)


def _find_changed_cells(
    difference: NDArray[np.int16], jumps: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """`difference` is by plane, block, row and column."""
    diff_mask = np.asarray((np.abs(difference).max(axis=0) > _CELL_THRESHOLD) | jumps)
    sums = difference.sum(axis=(2, 3), dtype=np.int16)
    faint = (np.abs(sums) > _BLOCK_THRESHOLD * _CELLS_PER_BLOCK**2).any(axis=0)
    # Only where no sharp change explains the block, so that a caret keeps a tight box.
    diff_mask[faint & ~diff_mask.any(axis=(1, 2))] = True
    return diff_mask
