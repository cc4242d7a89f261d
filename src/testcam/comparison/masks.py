"""Checks that a baseline's snapshots hide everything that this run's masks hide."""

from testcam.comparison.baseline.index import MaskSettings
from testcam.comparison.baseline.reader import BaselineShard
from testcam.comparison.snapshots import StepSnapshots
from testcam.geometry import Box
from testcam.storage.pixels import JPEG_BLOCK_SIZE


def find_mask_mismatch(
    current: MaskSettings,
    failing: StepSnapshots,
    shard: BaselineShard,
    passing: StepSnapshots,
    is_browser: bool,
) -> str:
    """Return why `passing` must not be shown under the `current` settings, or "" if it may be.

    A rectangle can be painted over a stored snapshot, but an element cannot be found in one.
    """
    stored = shard.index.mask_settings
    # A video does not say what was masked in it.
    prefix = "it is not known whether it had" if shard.is_from_video else "it was recorded without"
    if not set(current.selector_digests) <= set(stored.selector_digests):
        return f"{prefix} this run's --mask-selector"
    if is_browser and current.auto_mask and not stored.auto_mask:
        return f"{prefix} automatic masks"
    if current.window_digest not in ("", stored.window_digest):
        return f"{prefix} this run's --window"
    sizes = {snapshot.size for run in (failing, passing) for snapshot in run.snapshots}
    if shard.is_from_video:
        # A video's odd side is padded.
        sizes = {(width + 1 & ~1, height + 1 & ~1) for width, height in sizes}
    if len(sizes) > 1 and not set(current.masks) <= set(stored.masks):
        return "its screen has another size, so this run's --mask may not hold on it"
    if _has_extra_mask(failing, current, passing, stored):
        return f"{prefix} a mask on something that this run hides"
    return ""


def _has_extra_mask(
    failing: StepSnapshots, current: MaskSettings, passing: StepSnapshots, stored: MaskSettings
) -> bool:
    """Return whether `failing` masks an element that `passing` does not, at all or in the same
    step.
    """
    failing_boxes, passing_boxes = (
        _list_element_masks(failing, current),
        _list_element_masks(passing, stored),
    )
    if not all(_has_matching_boxes(boxes, passing_boxes) for boxes in failing_boxes):
        return True
    for step in failing.steps:
        indices = (
            other.snapshot_index for other in passing.steps if other.title_hash == step.title_hash
        )
        # The pass's snapshot may lag by one.
        nearby_boxes = [
            boxes for n in indices if n is not None for boxes in passing_boxes[n : n + 2]
        ]
        if (
            nearby_boxes
            and step.snapshot_index is not None
            and not _has_matching_boxes(failing_boxes[step.snapshot_index], nearby_boxes)
        ):
            return True
    return False


def _has_matching_boxes(boxes: list[Box], candidates: list[list[Box]]) -> bool:
    return any(
        len(others) >= len(boxes) and all(any(map(box.intersect_with, others)) for box in boxes)
        for others in candidates
    )


def _list_element_masks(run: StepSnapshots, settings: MaskSettings) -> list[list[Box]]:
    """Return the masked boxes of each snapshot of `run`, apart from the rectangles in `settings`."""
    rectangles = [mask.expand_by(2 * JPEG_BLOCK_SIZE) for mask in settings.masks]
    return [
        [
            box
            for box in snapshot.masked_boxes
            if not any(mask.contains_box(box) for mask in rectangles)
        ]
        for snapshot in run.snapshots
    ]
