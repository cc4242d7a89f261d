"""Saves posters and stills as PNG files."""

import io
from pathlib import Path

from testcam.render.draw.canvas import Canvas
from testcam.storage.directories import write_atomically


def save_png(canvas: Canvas, path: Path) -> None:
    data = io.BytesIO()
    canvas.to_image().save(data, "PNG", compress_level=1)
    write_atomically(path, data.getvalue())
