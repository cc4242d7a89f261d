"""A persistent output frame, in which only the changed regions are repainted."""

import numpy as np
from msgspec.structs import replace
from PIL import Image

from testcam.geometry import Box, merge_boxes
from testcam.render.draw import layout
from testcam.render.draw.bitmap import Bitmap
from testcam.render.draw.header import ClipHeader
from testcam.render.draw.layout import Sprite, ViewTransform
from testcam.storage.pixels import Pixels
from testcam.timeline.layers import Layer, StepBar, Zoom

#: The radius of the scaling filter, in output pixels.
_FILTER_RADIUS = 2


class Canvas:
    """Shows an image, or its region `crop`, in an area of `size` below an optional `header`."""

    def __init__(
        self, size: tuple[int, int], crop: Box | None = None, header: ClipHeader | None = None
    ) -> None:
        self._area = Box(0, 0, *size)
        self._crop = crop
        self.pixels: Pixels = np.zeros(
            (size[1] + (header.height if header else 0), size[0], 4), np.uint8
        )
        self._content_top = len(self.pixels) - size[1]
        self._content = self.pixels[self._content_top :]
        if header:
            self._composite_bitmap(header.heading, 0, 0)
        self._header, self._step_bar = header, StepBar(counter_text="?")
        #: The frame without overlays. It is a view of the image if no scaling or padding is needed.
        self._base = self._content
        self._transform: ViewTransform | None = None
        self._sprites: list[Sprite] = []

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def paint_frame(
        self, image: Pixels, changed_boxes: list[Box], layers: tuple[Layer, ...]
    ) -> list[Box]:
        """Paint `layers` over `image`, of which `changed_boxes` differ from the previous call's.

        Return the boxes of the canvas that changed, each with even edges.
        """
        image_box = Box(0, 0, image.shape[1], image.shape[0])
        transform = ViewTransform.fit_inside(
            (self._crop and self._crop.intersect_with(image_box)) or image_box, self._area
        )
        if zoom := next((layer for layer in layers if isinstance(layer, Zoom)), None):
            transform = transform._replace(source=zoom.box.intersect_with(image_box) or image_box)
        has_new_transform, self._transform = transform != self._transform, transform
        if transform.source[2:] == transform.target[2:] == self._area[2:]:
            self._base = image[transform.source.slices]
        elif has_new_transform:
            self._base = np.zeros_like(self._content)
            changed_boxes = [image_box]
        dirty = [
            box
            for part in merge_boxes(changed_boxes)
            if (box := self._copy_region(image, part, transform))
        ]
        sprites = [
            sprite
            for layer in layers
            for sprite in layout.build_sprites(layer, transform, self._area)
        ]
        dirty += [sprite.box for sprite in set(sprites).symmetric_difference(self._sprites)]
        self._sprites = sprites
        dirty = (
            [self._area]
            if has_new_transform
            else merge_boxes(filter(None, map(self._align_box, dirty)))
        )
        for box in dirty:
            self._content[box.slices] = self._base[box.slices]
            for bitmap, sprite_box in sprites:
                if part := sprite_box.intersect_with(box):
                    bitmap.composite_onto(
                        part.translate_by(-sprite_box.x, -sprite_box.y), self._content[part.slices]
                    )
        dirty = [
            *self._paint_step_bar(layers),
            *(box.translate_by(0, self._content_top) for box in dirty),
        ]
        return [Box(0, 0, *self.size)] if has_new_transform else dirty

    def _paint_step_bar(self, layers: tuple[Layer, ...]) -> list[Box]:
        step = next((layer for layer in layers if isinstance(layer, StepBar)), None)
        if not (self._header and self._header.has_step_bar and step) or step == self._step_bar:
            return []
        top, previous_step, self._step_bar = self._header.heading.height, self._step_bar, step
        if replace(previous_step, elapsed_text=step.elapsed_text) != step:
            self._composite_bitmap(self._header.draw_step_bar(step), 0, top)
        clock, left = self._header.draw_clock(step)
        self._composite_bitmap(clock, max(0, left), top)
        return [Box.from_edges(0, top, self._area.w, self._content_top)]

    def _composite_bitmap(self, bitmap: Bitmap, x: int, y: int) -> None:
        part = Box(0, 0, min(bitmap.width, self._area.w - x), bitmap.height)
        bitmap.composite_onto(part, self.pixels[part.translate_by(x, y).slices])

    def to_image(self, box: Box | None = None) -> Image.Image:
        pixels = np.ascontiguousarray(self.pixels[box.slices]) if box else self.pixels
        return Image.frombuffer("RGB", pixels.shape[1::-1], pixels, "raw", "BGRX", 0, 1)

    def _align_box(self, box: Box) -> Box | None:
        aligned = Box.from_edges(box.x & ~15, box.y & ~1, box.right + 15 & ~15, box.bottom + 1 & ~1)
        return aligned.intersect_with(self._area)

    def _copy_region(self, image: Pixels, part: Box, transform: ViewTransform) -> Box | None:
        source, target = transform
        visible = part.intersect_with(source)
        if not visible:
            return None
        box = transform.map_box(visible)
        if source[2:] == target[2:]:
            # numpy copies nothing where both sides are the same memory.
            self._base[box.slices] = image[visible.slices]
            return box
        box = box.expand_by(_FILTER_RADIUS).intersect_with(target) or target
        x_scale, y_scale = source.w / target.w, source.h / target.h
        region = (
            source.x + (box.x - target.x) * x_scale,
            source.y + (box.y - target.y) * y_scale,
            min(source.right, source.x + (box.right - target.x) * x_scale),
            min(source.bottom, source.y + (box.bottom - target.y) * y_scale),
        )
        # Scaling treats the channels alike, so their order does not matter here.
        source_image = Image.frombuffer("RGBX", image.shape[1::-1], image, "raw", "RGBX", 0, 1)
        scaled = source_image.resize(
            box[2:],
            Image.Resampling.BICUBIC if x_scale < 1 else Image.Resampling.HAMMING,
            region,
            reducing_gap=1,
        )
        self._base[box.slices] = np.asarray(scaled)
        return box
