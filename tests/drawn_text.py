"""Text that is drawn in a colour of its own, so that a test can count its pixels without OCR."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from testcam.storage.playback import Playback
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import Frame

TOKEN = "tk" + "9f8E7d6cQ5b4aW3z2yRm7Xh4"
SECRET_COLOR, ORDINARY_COLOR = (200, 0, 200), (0, 0, 200)


def load_font(font_size):
    return ImageFont.truetype("DejaVuSans.ttf", font_size)


def draw_text(image, position, text, color, font_size=16):
    ImageDraw.Draw(image).text(position, text, color, load_font(font_size))


def draw_screen(*texts, size=(640, 200)):
    """Returns a white image with `texts`, each as the arguments of `draw_text`."""
    image = Image.new("RGB", size, "white")
    for text in texts:
        draw_text(image, *text)
    return image


def to_pixels(image):
    return np.array(image.convert("RGBX"))[..., [2, 1, 0, 3]].copy()


def count_text_pixels(rgb_pixels):
    """Returns the number of pixels of secret text, and of ordinary text."""
    red, green, blue = np.moveaxis(np.asarray(rgb_pixels).astype(int), -1, 0)
    return int((np.minimum(red, blue) - green > 70).sum()), int((blue - red > 70).sum())


def read_stored_frames(raw_recording):
    """Returns the RGB pixels of each stored frame, by its time."""
    playback, frames = Playback(raw_recording, 0), {}
    for record, *_ in RawRecordingReader(raw_recording).read():
        if isinstance(record, Frame):
            playback.advance_to(record.t)
            frames[record.t] = playback.pixels[..., 2::-1].copy()
    return frames
