"""Measures OCR redaction: `coverage` in real Tk, Qt and Firefox windows, and its CPU `cost`.

Coverage is judged without OCR. A ruler at the left of the document encodes each row's y
coordinate in its colour, and each toolkit reports where it laid out each text. So the position of
every token is known in every stored frame, however far the document has scrolled.
"""

import argparse
import json
import os
import random
import statistics
import string
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from testcam.capture.ocr.schedule import FileSchedule
from testcam.capture.ocr.service import OcrService
from testcam.capture.ocr.writer import OcrRecordingWriter
from testcam.geometry import Box
from testcam.options.table import Options
from testcam.storage.budget import StorageBudget
from testcam.storage.directories import RunDirectory, RunInfo
from testcam.storage.journal import Journal
from testcam.storage.pixels import MASK_COLOR, decode_patch
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import Frame, RecordingHeader

TOOLKITS = ("tk", "qt", "firefox")
#: A live run drops frames on a busy machine. The other mode records without OCR, which also shows
#: that the judge can fail, and then passes each of those frames through OCR.
MODES = ("live", "every-frame")
TOKEN_COUNT = 100
WINDOW_SIZE = 1200, 700
FONTS = ("DejaVu Sans", "DejaVu Sans Mono", "DejaVu Serif", "Nimbus Sans")
FONT_SIZES = (11, 12, 13, 13, 14, 14, 16, 16, 18, 24)
THEMES = (
    ("#000000", "#ffffff"),
    ("#000000", "#d9d9d9"),
    ("#666666", "#f6f8fa"),
    ("#d4d4d4", "#1e1e1e"),
    ("#ffffff", "#0b5cad"),
)
CONTEXTS = (
    ("", ""),
    ("API key: ", ""),
    ("Use ", " to sign in"),
    ("TOKEN=", ""),
    ('{"key": "', '"}'),
)
SENTENCES = (
    "Your order has been shipped and will arrive on Thursday",
    "Settings    Account    Notifications    Security    Billing",
    "The password must contain at least twelve characters",
    "Invoice 2026-004812, total $1,249.00, due 14 March",
    "https://example.com/docs/getting-started/installation",
    "Welcome back. This secret is shared with 3 people",
    "Could not load the configuration file: permission denied",
)
#: Secrets that are words or short numbers. The sentences above must stay readable.
WEAK_SECRETS = ("secret", "Welcome", "2026", "getting", "order")
RULER_WIDTH, RULER_BLUE = 8, 77
#: A line with at least this ratio of its height inside the viewport counts as legible.
MIN_LEGIBLE_RATIO = 0.5
MIN_GLYPH_CONTRAST = 40
MAX_PNG_COUNT = 12
SCROLL_STEP, SCROLL_INTERVAL_MS, STEPS_PER_PAGE = 23, 40, 22


def generate_token(rng):
    def pick_characters(alphabet, length):
        return "".join(rng.choices(alphabet, k=length))

    base62 = string.ascii_letters + string.digits
    return rng.choice(
        (
            "ghp_" + pick_characters(base62, 36),
            "AKIA" + pick_characters(string.ascii_uppercase + "234567", 16),
            pick_characters("0123456789abcdef", 32),
            pick_characters(base62, rng.randint(12, 24)),
            pick_characters(base62 + "+/", 40),
            pick_characters(base62 + "!#%&*?", 16),
            str(uuid.UUID(int=rng.getrandbits(128))),
        )
    )


def build_layout(seed, pause_ms):
    """Returns rows that alternate between a token and ordinary text, and the steps of the scroll."""
    rng, rows, y = random.Random(seed), [], 0
    for index in range(2 * TOKEN_COUNT):
        is_secret = index % 2 == 0
        if is_secret:
            color, background = rng.choice(THEMES)
            (prefix, suffix), text = rng.choice(CONTEXTS), generate_token(rng)
        else:
            ids = f"commit {rng.getrandbits(160):040x}", str(uuid.UUID(int=rng.getrandbits(128)))
            prefix, suffix, text = "", "", rng.choice((*SENTENCES, *ids))
        font_size = rng.choice(FONT_SIZES)
        row = {"prefix": prefix, "text": text, "suffix": suffix, "is_secret": is_secret}
        row |= {"font": rng.choice(FONTS), "font_size": font_size, "is_field": rng.random() < 0.25}
        row |= {"color": color, "background": background, "y": y, "height": font_size * 5 // 4 + 12}
        rows.append(row)
        y += row["height"]
    offsets = range(0, y - WINDOW_SIZE[1] + 200, SCROLL_STEP)
    steps = [
        (offset, SCROLL_INTERVAL_MS if index % STEPS_PER_PAGE else pause_ms)
        for index, offset in enumerate(offsets)
    ]
    return {
        "rows": rows,
        "left": 60,
        "window_size": WINDOW_SIZE,
        "document_height": y,
        "scroll_steps": [*steps, (y, pause_ms)],
    }


def write_ruler(path, height):
    y = np.arange(height)
    colors = np.stack([y >> 8, y & 255, np.full(height, RULER_BLUE)], axis=-1).astype(np.uint8)
    Image.fromarray(np.repeat(colors[:, None], RULER_WIDTH, axis=1)).save(path)


def iter_stored_frames(run_path):
    (raw_recording,) = RunDirectory(run_path).list_raw_recordings()
    pixels = np.zeros((0, 0, 4), np.uint8)
    for record, segment, payload in RawRecordingReader(raw_recording, 0).read():
        if isinstance(record, Frame) and record.patches:
            if pixels.shape[:2] != (record.height, record.width):
                pixels = np.zeros((record.height, record.width, 4), np.uint8)
            data = segment.read_payload(payload)
            for patch in record.patches:
                pixels[patch.box.slices] = decode_patch(patch, data[: patch.size_bytes])
                data = data[patch.size_bytes :]
            yield pixels


def locate_document(pixels):
    """Returns the document's x on the screen, and its y in each screen row, or -1 outside it."""
    is_ruler = (pixels[:, :40, 0] == RULER_BLUE) & (pixels[:, :40, 2] < 40)
    left = int(is_ruler.sum(axis=0).argmax())
    column = pixels[:, left].astype(int)
    return left, np.where(is_ruler[:, left], column[:, 2] << 8 | column[:, 1], -1)


def classify_frames(run_path, rows, boxes):
    """Returns the indices of the rows with each outcome, and the number of frames.

    Wrong frames are saved in `run_path` as PNGs.
    """
    outcomes, frame_count = defaultdict(set), 0
    for pixels in iter_stored_frames(run_path):
        frame_count += 1
        left, document_ys = locate_document(pixels)
        for index, (row, (x, y, width, height)) in enumerate(zip(rows, boxes, strict=True)):
            screen_rows = np.flatnonzero((document_ys >= y) & (document_ys < y + height))
            if len(screen_rows) < height * MIN_LEGIBLE_RATIO:
                continue
            area = pixels[screen_rows, left + x + 1 : left + x + width - 1, :3]
            is_covered = (area == MASK_COLOR[:3]).all(axis=2)
            is_glyph_edge = (
                np.abs(np.diff(area.astype(int), axis=1)).max(axis=2) >= MIN_GLYPH_CONTRAST
            )
            has_glyphs = (is_glyph_edge & ~is_covered[:, 1:] & ~is_covered[:, :-1]).any()
            kind = "token" if row["is_secret"] else "text"
            extent = "whole" if len(screen_rows) >= height else "clipped"
            outcomes[kind, extent].add(index)
            is_wrong = has_glyphs if row["is_secret"] else is_covered.mean() > 0.05
            wrong_indices = outcomes[kind, extent, "wrong"]
            if is_wrong and index not in wrong_indices and len(wrong_indices) < MAX_PNG_COUNT:
                name = f"{kind}-{extent}-row{index}-y{screen_rows[0]}.png"
                Image.fromarray(pixels[..., 2::-1]).save(run_path / name, compress_level=1)
            if is_wrong:
                wrong_indices.add(index)
    return outcomes, frame_count


def record_app(toolkit, directory, secrets, *flags):
    """Returns the directory of a run that records the app of `toolkit`."""
    environment = os.environ | {f"TOKEN_{index}": value for index, value in enumerate(secrets)}
    app = Path(__file__).absolute().with_name("ocr_apps") / f"{toolkit}_app.py"
    output_directory = Path(tempfile.mkdtemp(dir=directory))
    flags += "--screen", "1280x800", "--keep-take", "--output-dir", output_directory
    command = [sys.executable, "-m", "testcam", "run", *flags, "--", sys.executable, app]
    subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
    (manifest_path,) = output_directory.glob("*/manifest.json")
    for warning in json.loads(manifest_path.read_text())["warnings"]:
        print(f"{toolkit}: {warning['code']}", file=sys.stderr)
    return manifest_path.parent


def redact_every_frame(run_path, directory, secrets):
    """Returns the directory of a copy of the run at `run_path`, in which OCR has read every frame."""
    run_info = RunInfo(Options(output_dir=tempfile.mkdtemp(dir=directory)), 0, 0)
    run_directory, service = RunDirectory.create_for_run(run_info), OcrService()
    service.add_secrets(frozenset(secrets))
    writer = OcrRecordingWriter(
        run_directory.get_raw_recording("screen"),
        RecordingHeader("x11", "screen"),
        run_info,
        StorageBudget(run_info.options.max_size, directory, lambda _: 0),
        Journal(run_directory),
        service,
        FileSchedule(),
    )
    # Frames that are a second apart are never dropped.
    for t, pixels in enumerate(iter_stored_frames(run_path)):
        screen = Box(0, 0, *pixels.shape[1::-1])
        writer.write_frame(t, screen[2:], screen, pixels.copy(), screen)
    writer.close("finished", 0)
    service.close()
    return run_directory.path


def print_result(label, run_path, directory):
    rows = json.loads((directory / "layout.json").read_text())["rows"]
    boxes = json.loads((directory / "boxes.json").read_text())
    outcomes, frame_count = classify_frames(run_path, rows, boxes)
    shown_tokens, shown_texts = outcomes["token", "whole"], outcomes["text", "whole"]
    covered_tokens = shown_tokens - outcomes["token", "whole", "wrong"]
    cells = (
        label,
        frame_count,
        f"{len(covered_tokens)} of {len(shown_tokens)}",
        f"{len(covered_tokens - outcomes['token', 'clipped', 'wrong'])} of {len(shown_tokens)}",
        f"{len(outcomes['text', 'whole', 'wrong'])} of {len(shown_texts)}",
        f"{len(outcomes['text', 'clipped', 'wrong'])} of {len(outcomes['text', 'clipped'])}",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def measure_coverage(toolkit, directory, arguments):
    layout = build_layout(f"{toolkit}{arguments.seed}", arguments.pause_ms)
    (directory / "layout.json").write_text(json.dumps(layout))
    write_ruler(directory / "ruler.png", layout["document_height"])
    secrets = [*(row["text"] for row in layout["rows"] if row["is_secret"]), *WEAK_SECRETS]
    if "live" in arguments.modes:
        print_result(f"{toolkit}, live", record_app(toolkit, directory, secrets), directory)
    if "every-frame" in arguments.modes:
        control_path = record_app(toolkit, directory, secrets, "--no-auto-mask")
        print_result(f"{toolkit}, without OCR", control_path, directory)
        redacted_path = redact_every_frame(control_path, directory, secrets)
        print_result(f"{toolkit}, every frame", redacted_path, directory)


def print_coverage(arguments):
    print(
        "| Window | Stored frames | Tokens covered whenever whole | And when half scrolled out "
        "| Ordinary lines covered | When half scrolled out |\n|---|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        for toolkit in arguments.toolkits or TOOLKITS:
            directory = Path(arguments.keep or temporary_directory, toolkit).absolute()
            directory.mkdir(parents=True)
            measure_coverage(toolkit, directory, arguments)


def print_cost(arguments):
    """Runs the form workload of `x11.py` under baseline A, and under testcam with and without a secret."""
    import host_environment
    import resource_usage
    import x11

    host_environment.remove_secret_variables()
    resource_usage.enable_subreaper()
    recorders = {"none": "none", "A": "A", "no secret": "testcam", "a secret": "testcam"}
    runs = defaultdict(list)
    for _ in range(arguments.runs):
        for label, recorder in recorders.items():
            os.environ["API_TOKEN"] = generate_token(random.Random(0)) * (label == "a secret")
            runs[label].append(x11.measure_workload(arguments.workload, recorder, 1))
    medians = {
        label: {
            key: statistics.median(run[key] for run in runs[label])
            for key in ("total_cpu_s", "normal_priority_cpu_s", "finalization_s")
        }
        for label in recorders
    }
    floor = medians.pop("none")
    print("| Recorder | CPU in all | At normal priority during the run | Wait |\n|---|--:|--:|--:|")
    for label, median in medians.items():
        total_s, normal_s = (
            median["total_cpu_s"] - floor["total_cpu_s"],
            median["normal_priority_cpu_s"] - floor["normal_priority_cpu_s"],
        )
        print(
            f"| {label} | {total_s:.2f} s | {normal_s:.2f} s | {median['finalization_s']:.2f} s |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    coverage = commands.add_parser("coverage")
    coverage.set_defaults(handler=print_coverage)
    coverage.add_argument("toolkits", nargs="*", help=f"any of {', '.join(TOOLKITS)}")
    coverage.add_argument("--seed", type=int, default=0)
    coverage.add_argument("--pause-ms", type=int, default=1500, help="the pause after each page")
    coverage.add_argument("--keep", help="a directory for the runs, and a PNG of each wrong frame")
    coverage.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    cost = commands.add_parser("cost")
    cost.set_defaults(handler=print_cost)
    cost.add_argument("--runs", type=int, default=3)
    cost.add_argument("--workload", default="form")
    arguments = parser.parse_args()
    arguments.handler(arguments)


if __name__ == "__main__":
    main()
