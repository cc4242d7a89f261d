"""A simulated app: its screens are drawn with Pillow, and recorded with a simulated clock."""

from functools import cache
from importlib.resources import files

import numpy as np
import simplejpeg
from PIL import Image, ImageDraw, ImageFont
from recording_builder import RecordingBuilder
from support import COLORS

from testcam.storage.journal import CauseEvent, StepEvent
from testcam.storage.records import PointerEvent

SCREEN_SIZE = 640, 360
STATUS_BOX = 200, 150, 120, 26


@cache
def _load_font():
    return ImageFont.truetype(str(files("font_manrope") / "files" / "Manrope-SemiBold.ttf"), 18)


def draw_screen(
    status="", clock="", spinner=None, caret=False, button=(60, 240), dialog=0.0, patch=""
):
    """Return the app's screen as an RGB array.

    `status` and `clock` are texts, `spinner` is an angle in degrees, `button` is a position,
    `dialog` is the dialog's opacity, and `patch` is the color name of a rectangle.
    """
    image = Image.new("RGB", SCREEN_SIZE, (243, 245, 250))
    canvas = ImageDraw.Draw(image)
    canvas.rectangle((0, 0, SCREEN_SIZE[0], 44), (51, 70, 211))
    canvas.text((480, 10), clock, "white", _load_font())
    canvas.text((120, 150), "Status:", "black", _load_font())
    canvas.text(STATUS_BOX[:2], status, "black", _load_font())
    canvas.rectangle((*button, button[0] + 90, button[1] + 36), (51, 70, 211))
    if spinner is not None:
        canvas.arc((500, 200, 540, 240), spinner, spinner + 100, "black", 4)
    if caret:
        canvas.line((400, 100, 400, 122), "black", 2)
    if patch:
        canvas.rectangle((400, 260, 600, 340), COLORS[patch])
    if dialog:
        dialog_image = image.copy()
        ImageDraw.Draw(dialog_image).rectangle((160, 70, 460, 300), (30, 35, 50))
        image = Image.blend(image, dialog_image, dialog)
    return np.asarray(image)


class AppRecordingBuilder(RecordingBuilder):
    """Records the app's screens as JPEGs, as headless browser capture does."""

    def __init__(self, output_directory, **options):
        super().__init__(output_directory, SCREEN_SIZE, **options)

    def add_screen(self, masked_boxes=(), **screen_options):
        """Add a frame of `draw_screen(**screen_options)`, with `masked_boxes` masked."""
        self.writer.write_jpeg(
            self.t,
            simplejpeg.encode_jpeg(draw_screen(**screen_options), 80, "RGB", "420"),
            masked_boxes,
        )
        return self

    def add_step(self, title, click_position=None):
        self.journal.add_entry(StepEvent(self.t, title, "runner"))
        self.advance_time(0.01)
        for phase in ("down", "up") if click_position else ():
            self.add_input(PointerEvent, phase, *click_position)
        return self.advance_time(0.02)

    def add_cause(self, text):
        self.journal.add_entry(CauseEvent(self.t, "request", text))
        return self

    def simulate_payment_test(
        self, title="pays", is_paid=True, attempt=1, causes=(), status=None, **screen_options
    ):
        """Record a test that opens an order and pays. `is_paid` is whether the payment succeeds."""
        self.advance_time(0.1).add_mark("start", title, attempt_number=attempt)
        self.add_step("Go to /").add_screen(status="Open", **screen_options).advance_time(0.1)
        self.add_step("Click button Pay", (100, 250))
        for text in causes:
            self.add_cause(text)
        self.add_step("Expect the status to have text")
        if is_paid:
            self.add_screen(status="Paid in full", **screen_options)
        self.advance_time(0.1 if is_paid else 0.6)
        status = status or ("passed" if is_paid else "failed")
        return self.add_mark("end", title, status, "" if is_paid else "Not paid")
