import asyncio
import functools
import itertools

import numpy as np
import pytest
import simplejpeg
from fake_browser import BLUE, GREEN, FakePage, FakeRunInfo, run_with_simulated_clock

from testcam.capture.browser.page_capturer import PageCapturer
from testcam.capture.browser.page_stack import PageStack
from testcam.geometry import Box
from testcam.options.table import Options
from testcam.timeouts import PAGE_SCAN_TIMEOUT_S, SCREENSHOT_TIMEOUT_S


def with_simulated_clock(test):
    @functools.wraps(test)
    def run_test(**arguments):
        run_with_simulated_clock(test(**arguments))

    return run_test


class Recording:
    """A `PageCapturer` of a fake page, and the images that it has stored."""

    frame_interval_s = 1 / 30

    def __init__(self, **options):
        self.browser, self.images = FakePage(), []
        self.page, run_info = self.browser.page, FakeRunInfo(Options(**options))
        self.capturer = PageCapturer(
            self.page, run_info, self, asyncio.create_task, run_info.options.mask
        )
        self.browser.on_event = self.capturer.handle_devtools_event

    def on_page_image(self, page, t, image):
        self.images.append(image)

    def open_dialog(self):
        self.browser.is_blocked = self.page.has_dialog = True
        self.page.abort_operations()

    @property
    def contents(self):
        """What the stored images show, without consecutive repeats."""
        return [name for name, _ in itertools.groupby(map(describe_image, self.images))]


def describe_image(image):
    pixels = simplejpeg.decode_jpeg(image.jpeg).astype(int)
    for box in image.masked_boxes:
        pixels[box.slices] = 0
    if (np.minimum(pixels[..., 0], pixels[..., 2]) > 200).any():
        return "LEAK"
    colors = {"green": GREEN, "blue": BLUE, "nothing": (0, 0, 0)}
    name = min(colors, key=lambda name: np.abs(pixels[-1, -1] - colors[name]).sum())
    return f"{name} with mask" if image.masked_boxes else name


async def start_recording(**options):
    recording = Recording(**options)
    await asyncio.sleep(1)
    return recording


@with_simulated_clock
async def test_a_clean_page_is_recorded_without_screenshots():
    recording = await start_recording()
    recording.browser.paint_frame(color=BLUE)
    await asyncio.sleep(0.01)
    assert recording.contents == ["green", "blue"]
    assert "Page.captureScreenshot" not in recording.browser.commands


@with_simulated_clock
async def test_a_run_that_hides_nothing_does_not_scan():
    recording = await start_recording(auto_mask=False)
    assert recording.contents == ["green"]
    assert "testcam.scanPage()" not in recording.browser.commands


@with_simulated_clock
async def test_a_secret_switches_to_masked_screenshots_and_back():
    recording = await start_recording()
    recording.browser.paint_frame(has_secret=True)
    await asyncio.sleep(1)
    recording.browser.paint_frame(color=BLUE)
    await asyncio.sleep(1)
    assert recording.contents == ["green", "green with mask", "blue"]
    assert not recording.capturer.requires_masking


@pytest.mark.parametrize("block_s", [PAGE_SCAN_TIMEOUT_S + 1, 60])
@with_simulated_clock
async def test_a_secret_that_shows_only_while_the_page_is_blocked_is_masked(block_s):
    recording = await start_recording()
    recording.browser.is_blocked = True
    recording.browser.paint_frame(has_secret=True)
    await asyncio.sleep(block_s)
    recording.browser.paint_frame(color=BLUE, should_send_frame=False)
    recording.browser.resume_renderer()
    await asyncio.sleep(1)
    assert recording.contents == ["green", "green with mask", "blue"]


@with_simulated_clock
async def test_a_failure_in_a_blocked_page_masks_only_what_changed():
    recording = await start_recording()
    recording.browser.is_blocked = True
    recording.browser.paint_frame(has_secret=True)
    start_t = asyncio.get_running_loop().time()
    assert not await recording.capturer.capture_screenshot()
    assert asyncio.get_running_loop().time() - start_t == pytest.approx(
        SCREENSHOT_TIMEOUT_S, abs=0.02
    )
    assert recording.contents == ["green", "green with mask"]
    assert recording.images[-1].masked_boxes == (Box(32, 32, 32, 32),)


@with_simulated_clock
async def test_a_frame_that_was_not_scanned_before_a_dialog_is_withheld():
    recording = await start_recording()
    recording.browser.paint_frame(has_secret=True)
    recording.open_dialog()
    await asyncio.sleep(0.1)
    await recording.capturer.capture_screenshot()
    assert recording.contents == ["green", "green with mask"]


@with_simulated_clock
async def test_a_page_that_was_scanned_at_the_click_shows_under_its_dialog():
    recording = await start_recording()
    recording.page.unpainted_contexts.add(("session", 1))
    recording.browser.paint_frame(color=BLUE)
    recording.open_dialog()
    await asyncio.sleep(0.1)
    assert await recording.capturer.capture_screenshot()
    assert recording.contents == ["green", "blue"]


@with_simulated_clock
async def test_closing_a_page_drops_its_unscanned_frames():
    recording = await start_recording()
    recording.browser.paint_frame(has_secret=True)
    await asyncio.sleep(0.001)
    recording.page.is_closed = True
    recording.capturer.close()
    await asyncio.sleep(10)
    assert recording.contents == ["green"]


@with_simulated_clock
async def test_a_scan_of_the_next_document_releases_no_frame_of_the_previous_one():
    recording = await start_recording()
    recording.browser.is_blocked = True
    recording.browser.paint_frame(has_secret=True)
    await asyncio.sleep(0.1)
    recording.capturer.redactor.on_document_lost()
    recording.browser.paint_frame(color=BLUE)
    recording.browser.resume_renderer()
    await asyncio.sleep(1)
    assert recording.contents == ["green", "blue"]


@pytest.mark.parametrize("should_send_frame", [True, False])
@with_simulated_clock
async def test_the_last_change_is_stored_before_a_page_closes(should_send_frame):
    recording = await start_recording()
    recording.browser.paint_frame(color=BLUE, should_send_frame=should_send_frame)
    await recording.capturer.capture_latest_change()
    recording.capturer.close()
    assert recording.contents == ["green", "blue"]


@with_simulated_clock
async def test_mask_rectangles_allow_only_screenshots():
    recording = await start_recording(auto_mask=False, mask=(Box(0, 0, 8, 8),))
    assert recording.contents == ["green"]
    assert recording.capturer.requires_masking


@with_simulated_clock
async def test_a_blocked_capture_stores_nothing_even_at_a_failure():
    recording = Recording()
    recording.capturer.redactor.block_capture()
    await asyncio.sleep(10)
    await recording.capturer.capture_screenshot()
    assert recording.contents == []


@with_simulated_clock
async def test_a_canvas_goes_to_ocr_wherever_it_was_between_two_scans():
    recording = Recording()
    recording.page.has_secret_patterns = True
    recording.browser.canvas_edges = [(10, 10, 50, 20)]
    await asyncio.sleep(1)
    assert recording.images[-1].unscanned_boxes == (Box(7, 7, 46, 16),)
    recording.browser.canvas_edges = [(10, 60, 50, 70)]
    recording.browser.paint_frame(color=BLUE)
    await asyncio.sleep(0.01)
    assert recording.images[-1].unscanned_boxes == (Box(7, 7, 46, 66),)


def create_document(url="about:blank", **body):
    children = [{"nodeName": "HEAD"}, {"nodeName": "BODY", **body}]
    html = {"nodeName": "HTML", "children": children}
    return {"nodeName": "#document", "documentURL": url, "children": [html]}


@pytest.mark.parametrize("is_unused_tab_first", [True, False])
@pytest.mark.parametrize("unused_url", ["about:blank", "chrome://new-tab-page/"])
@pytest.mark.parametrize(
    "content", [{"childNodeCount": 1}, {"attributes": ["style", ""]}, {"url": "http://app.test/"}]
)
@with_simulated_clock
async def test_an_unused_tab_is_not_the_page_in_use(is_unused_tab_first, unused_url, content):
    unused = FakePage(document=create_document(unused_url)).page
    used = FakePage(document=create_document(**content)).page
    pages = PageStack()
    for page in (unused, used) if is_unused_tab_first else (used, unused):
        pages.add_page(page)
    assert await pages.find_page_in_use() is used
    pages.activate_page(unused)
    assert await pages.find_page_in_use() is used
    pages.activate_page(unused)
    unused.is_used_by_test = True
    assert await pages.find_page_in_use() is unused
