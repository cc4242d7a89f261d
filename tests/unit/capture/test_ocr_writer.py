"""The OCR writer with real workers. Secret text is magenta and ordinary text blue."""

import io
import os
import threading

import numpy as np
import psutil
import pytest
from drawn_text import (
    ORDINARY_COLOR,
    SECRET_COLOR,
    TOKEN,
    count_text_pixels,
    draw_screen,
    draw_text,
    load_font,
    read_stored_frames,
    to_pixels,
)
from PIL import Image, ImageDraw
from support import wait_until

from testcam.capture.ocr import frame_queue
from testcam.capture.ocr.schedule import FileSchedule, LiveSchedule, ReadAction
from testcam.capture.ocr.service import OcrService
from testcam.capture.ocr.writer import OcrRecordingWriter
from testcam.geometry import Box
from testcam.options.table import Options
from testcam.storage.budget import StorageBudget
from testcam.storage.directories import RunDirectory, RunInfo
from testcam.storage.journal import Journal, open_journal_reader
from testcam.storage.pixels import MASK_COLOR
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import KeyEvent, RecordingHeader

SCREEN = Box(0, 0, 640, 200)
HEADING = (20, 10), "Your order 7c41e09b has been shipped", ORDINARY_COLOR
TOKEN_LINE = (20, 80), TOKEN, SECRET_COLOR


class PausedSchedule(LiveSchedule):
    """Holds the first frame until `resume_event` is set, and then reads every frame."""

    def __init__(self):
        super().__init__()
        self.resume_event = threading.Event()

    def should_skip_scan(self, frame):
        return False

    def choose_action(self, frame):
        self.resume_event.wait()
        return ReadAction.READ_AT_NORMAL_PRIORITY


class OcrRecording:
    def __init__(self, directory, service, schedule=None):
        run_info = RunInfo(Options(output_dir=str(directory)), 0, 0)
        self.run_directory = RunDirectory.create_for_run(run_info)
        self.writer = OcrRecordingWriter(
            self.run_directory.get_raw_recording("screen"),
            RecordingHeader("x11", "screen"),
            run_info,
            StorageBudget(run_info.options.max_size, directory, lambda _: 0),
            Journal(self.run_directory),
            service,
            schedule or FileSchedule(),
        )

    def add_image(self, t, image, region=SCREEN, **options):
        pixels = to_pixels(image)[region.slices].copy()
        self.writer.write_frame(t, SCREEN[2:], region, pixels, SCREEN, **options)

    def close_and_read_frames(self):
        self.writer.close("finished", 100)
        return read_stored_frames(self.writer.raw_recording)

    def close_and_count_pixels(self):
        return [count_text_pixels(frame) for frame in self.close_and_read_frames().values()]

    def read_warnings(self):
        entries = open_journal_reader(self.run_directory).read()
        return {entry.code: entry.message for entry, _ in entries}


def create_service():
    service = OcrService()
    service.add_secrets(frozenset({TOKEN, "order"}))
    return service


@pytest.fixture(scope="module")
def service():
    service = create_service()
    yield service
    service.close()


@pytest.fixture
def own_service():
    service = create_service()
    yield service
    service.close()


@pytest.fixture
def heading_count():
    return count_text_pixels(draw_screen(HEADING))[1]


def list_workers():
    children = psutil.Process().children()
    return {child for child in children if "testcam.capture.ocr.worker" in child.cmdline()}


@pytest.mark.parametrize("font_size", [11, 16, 40])
def test_a_secret_is_covered_and_ordinary_text_is_not(tmp_path, service, heading_count, font_size):
    recording, image = (
        OcrRecording(tmp_path, service),
        draw_screen(HEADING, (*TOKEN_LINE, font_size)),
    )
    assert count_text_pixels(image)[0] > 100
    recording.add_image(1, image)
    assert recording.close_and_count_pixels() == [(0, heading_count)]


def test_the_words_beside_a_secret_stay_visible(tmp_path, service):
    image = draw_screen(
        ((20, 80), "Please use", ORDINARY_COLOR),
        ((115, 80), TOKEN, SECRET_COLOR),
        ((121 + load_font(16).getlength(TOKEN), 80), "to sign in", ORDINARY_COLOR),
    )
    recording = OcrRecording(tmp_path, service)
    recording.add_image(1, image)
    # The cover's margin may touch a neighbour's outermost column.
    expected_count = pytest.approx(count_text_pixels(image)[1], rel=0.02)
    assert recording.close_and_count_pixels() == [(0, expected_count)]


@pytest.mark.parametrize("break_index", [3, 13, len(TOKEN) - 3])
def test_a_wrapped_secret_is_covered_on_both_lines(tmp_path, service, heading_count, break_index):
    first_line = (200, 80), TOKEN[:break_index], SECRET_COLOR
    second_line = (20, 100), TOKEN[break_index:], SECRET_COLOR
    recording = OcrRecording(tmp_path, service)
    recording.add_image(1, draw_screen(HEADING, first_line, second_line))
    assert recording.close_and_count_pixels() == [(0, heading_count)]


@pytest.mark.parametrize("position", [(20, -8), (20, 190), (520, 80), (-150, 80)])
def test_a_secret_at_the_edge_of_the_screen_is_covered(tmp_path, service, position):
    recording, image = OcrRecording(tmp_path, service), draw_screen((position, TOKEN, SECRET_COLOR))
    assert count_text_pixels(image)[0] > 100
    recording.add_image(1, image)
    assert recording.close_and_count_pixels() == [(0, 0)]


def test_a_secret_in_a_bordered_field_with_a_selection_is_covered(tmp_path, service):
    image = draw_screen(TOKEN_LINE)
    selection = (
        image.crop((120, 80, 230, 100)).convert("L").point(lambda value: 255 - value * 2 // 3)
    )
    image.paste(selection, (120, 80))
    ImageDraw.Draw(image).rectangle((18, 78, 400, 101), outline="gray")
    recording = OcrRecording(tmp_path, service)
    recording.add_image(1, image)
    assert recording.close_and_count_pixels() == [(0, 0)]


def test_a_secret_between_lines_that_touch_it_is_covered(tmp_path, service):
    lines = [
        ((20, 20 + 14 * row), "gjpqy [build] (Ok) |/usr/lib| done", "black") for row in range(9)
    ]
    lines[4] = lines[4][0], TOKEN, SECRET_COLOR
    recording = OcrRecording(tmp_path, service)
    recording.add_image(1, draw_screen(*lines))
    (frame,) = recording.close_and_read_frames().values()
    assert count_text_pixels(frame)[0] == 0
    assert (frame[:60] == np.asarray(draw_screen(*lines))[:60]).all()


def test_a_secret_on_a_gradient_is_covered(tmp_path, service):
    gradient = np.linspace(150, 255, SCREEN.w).astype(np.uint8)
    image = Image.fromarray(np.tile(gradient, (SCREEN.h, 1))).convert("RGB")
    draw_text(image, *TOKEN_LINE, 24)
    recording = OcrRecording(tmp_path, service)
    recording.add_image(1, image)
    assert recording.close_and_count_pixels() == [(0, 0)]


def test_arbitrary_shapes_and_noise_cause_no_error(tmp_path, service):
    rng, recording = np.random.default_rng(0), OcrRecording(tmp_path, service)
    image = draw_screen(HEADING)
    for t in range(25):
        width, height = rng.choice([1, 5, 20, 40, 130, 640]), rng.choice([1, 5, 20, 40, 130])
        cells = rng.integers(0, 256, (*rng.integers(1, 30, 2), 3), np.uint8)
        patch = Image.fromarray(cells).resize((width, height), Image.Resampling.NEAREST)
        image.paste(patch, (rng.integers(-20, SCREEN.w), rng.integers(-20, SCREEN.h)))
        recording.add_image(t, image)
    assert len(recording.close_and_read_frames()) > 15
    assert recording.read_warnings() == {}


def test_a_secret_painted_in_parts_is_covered_and_its_cover_leaves_with_it(
    tmp_path, service, heading_count
):
    recording, image = OcrRecording(tmp_path, service), draw_screen(HEADING, TOKEN_LINE)
    recording.add_image(1, draw_screen(HEADING))
    for t, x in enumerate(range(0, 320, 40), start=2):
        recording.add_image(t, image, Box(x, 70, 40, 40))
    recording.add_image(20, draw_screen(HEADING), Box(0, 70, 320, 40))
    frames = recording.close_and_read_frames()
    # Fewer than eight characters are not recognised as the secret.
    assert {count_text_pixels(frames[t]) for t in frames if t > 3} == {(0, heading_count)}
    assert (frames[20] == frames[1]).all()


def test_only_unscanned_boxes_of_a_jpeg_are_read(tmp_path, service):
    file = io.BytesIO()
    draw_screen(TOKEN_LINE, ((20, 150), TOKEN, SECRET_COLOR)).save(file, "JPEG", quality=80)
    recording = OcrRecording(tmp_path, service)
    recording.writer.write_jpeg(1, file.getvalue(), unscanned_boxes=(Box(0, 60, 400, 60),))
    (frame,) = recording.close_and_read_frames().values()
    assert count_text_pixels(frame[:130])[0] == 0 and count_text_pixels(frame[130:])[0] > 100


def test_no_worker_starts_without_a_secret_and_a_later_secret_is_covered(tmp_path, request):
    own_service = OcrService()
    request.addfinalizer(own_service.close)
    recording, workers = OcrRecording(tmp_path, own_service), list_workers()
    recording.add_image(1, draw_screen(TOKEN_LINE))
    assert list(read_stored_frames(recording.writer.raw_recording)) == [1]
    assert list_workers() == workers
    own_service.add_secrets(frozenset({TOKEN}))
    recording.add_image(2, draw_screen(HEADING, TOKEN_LINE), Box(0, 0, 640, 40))
    assert [count > 0 for count, _ in recording.close_and_count_pixels()] == [True, False]


def test_nothing_is_stored_before_it_is_read_and_records_keep_their_order(tmp_path, own_service):
    schedule = PausedSchedule()
    recording = OcrRecording(tmp_path, own_service, schedule)
    recording.add_image(1, draw_screen(TOKEN_LINE))
    recording.writer.write_input(KeyEvent(1.5, "Return"))
    recording.writer.write_tick(2)
    recording.add_image(3, draw_screen(HEADING))
    assert recording.writer.raw_recording.list_segments() == []
    schedule.resume_event.set()
    recording.writer.close("finished", 4)
    records = [record for record, *_ in RawRecordingReader(recording.writer.raw_recording).read()]
    assert [(type(record).__name__, record.t) for record in records] == [
        ("Frame", 1),
        ("KeyEvent", 1.5),
        ("Tick", 2),
        ("Frame", 3),
        ("RecordingEnd", 4),
    ]


def test_over_the_memory_limit_only_pinned_and_final_frames_remain(
    tmp_path, own_service, monkeypatch
):
    monkeypatch.setattr(frame_queue, "_SOFT_LIMIT_BYTES", 0)
    schedule = PausedSchedule()
    recording = OcrRecording(tmp_path, own_service, schedule)
    recording.writer.add_pinned_time(5 / 16)
    lines = [((20 + 100 * (i % 6), 10 + 30 * (i // 6)), "Row", ORDINARY_COLOR) for i in range(12)]
    for count in range(1, 13):
        recording.add_image(count / 16, draw_screen(TOKEN_LINE, *lines[:count]))
    schedule.resume_event.set()
    frames = recording.close_and_read_frames()
    row_pixel_count = count_text_pixels(draw_screen(lines[0]))[1]
    assert {t * 16: count_text_pixels(frame) for t, frame in frames.items()} == {
        count: (0, count * row_pixel_count) for count in (1, 5, 12)
    }


def test_a_pinned_frame_over_the_hard_limit_is_hidden_with_a_warning(
    tmp_path, own_service, monkeypatch
):
    monkeypatch.setattr(frame_queue, "_HARD_LIMIT_BYTES", 0)
    schedule = PausedSchedule()
    recording = OcrRecording(tmp_path, own_service, schedule)
    recording.writer.add_pinned_time(2)
    for t, texts in enumerate([(HEADING,), (TOKEN_LINE,), (HEADING,)], start=1):
        recording.add_image(t, draw_screen(*texts))
    schedule.resume_event.set()
    frames = recording.close_and_read_frames()
    assert tuple(frames[2][20, 100]) == MASK_COLOR[2::-1] and count_text_pixels(frames[2]) == (0, 0)
    assert (frames[3] == frames[1]).all()
    assert list(recording.read_warnings()) == ["ocr-overloaded"]


def test_frames_are_hidden_with_a_warning_after_the_worker_dies(
    tmp_path, own_service, heading_count
):
    recording, workers = OcrRecording(tmp_path, own_service), list_workers()
    recording.add_image(1, draw_screen(HEADING))
    wait_until(recording.writer.raw_recording.list_segments)
    (worker,) = list_workers() - workers
    worker.kill()
    recording.add_image(2, draw_screen(HEADING, TOKEN_LINE))
    assert recording.close_and_count_pixels() == [(0, heading_count), (0, 0)]
    assert "status -9" in recording.read_warnings()["ocr-failed"]


@pytest.mark.skipif(not hasattr(os, "SCHED_IDLE"), reason="needs Linux")
def test_a_live_frame_is_first_read_at_idle_priority(tmp_path, own_service):
    recording, workers = OcrRecording(tmp_path, own_service, LiveSchedule()), list_workers()
    recording.add_image(1, draw_screen(TOKEN_LINE))
    wait_until(
        lambda: any(
            os.sched_getscheduler(worker.pid) == os.SCHED_IDLE
            for worker in list_workers() - workers
        )
    )
    wait_until(recording.writer.raw_recording.list_segments)
    assert recording.close_and_count_pixels() == [(0, 0)]
