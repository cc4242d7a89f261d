import json
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw
from recording_builder import RecordingBuilder

from testcam.geometry import Box
from testcam.storage.decoded_video import to_yuv420
from testcam.storage.playback import Playback
from testcam.storage.video_changes import VideoChangeDetector


def write_noisy_video(path):
    """Write 20 s of text with Gaussian noise, a keyframe each second, and one digit that changes at
    10 s.
    """
    rng = np.random.default_rng(7)
    with av.open(str(path), "w") as file:
        stream = file.add_stream(
            "libx264", 10, {"crf": "32", "g": "10", "preset": "veryfast"}, width=640, height=360
        )
        for index in range(200):
            draw = ImageDraw.Draw(image := Image.new("RGB", (640, 360), "white"))
            for row in range(10):
                draw.text(
                    (20, 20 + row * 24),
                    f"Order {row * 7919} has been shipped to the warehouse",
                    "black",
                    font_size=15,
                )
            draw.text((560, 300), "1" if index < 100 else "7", "black", font_size=15)
            noisy_pixels = (
                (np.asarray(image) + rng.normal(0, 3, (360, 640, 1))).clip(0, 255).astype(np.uint8)
            )
            file.mux(stream.encode(av.VideoFrame.from_ndarray(noisy_pixels)))
        file.mux(stream.encode())


def test_noise_is_trimmed_and_one_changed_digit_is_kept(cli_runner):
    write_noisy_video(cli_runner.directory / "my: clip.mp4")
    run = cli_runner("render", "my: clip.mp4", "--no-overlays", "--json")
    assert (
        json.loads(run.stdout)["folder"] == str(run.directory)
        and (cli_runner.directory / "my: clip.mp4").exists()
    )
    assert run.recording["wall_s"] == pytest.approx(20, abs=0.1)
    assert [skip["wall_s"] for skip in run.recording["skips"]] == pytest.approx(
        [8.75, 8.75], abs=0.15
    )
    digit_crops = [run.open_video().get_frame_at(t)[298:320, 556:574] for t in (0.5, 1.1, 1.5)]
    assert (
        np.abs(digit_crops[0] - digit_crops[1]).max()
        < 40
        < np.abs(digit_crops[1] - digit_crops[2]).max()
    )


def write_screenrecord_video(path, metadata_track_count, gap_s):
    """Write an MP4 with the structure of `screenrecord`'s, in which a panel slides until the end.

    It is 1080x2400 BT.709 H.264 High, with one keyframe and a variable rate of about 90 fps.
    `gap_s` is a pause halfway through. Each timed metadata track has one sample.
    """
    rng, time_base = np.random.default_rng(3), Fraction(1, 90_000)
    wallpaper = Image.fromarray(rng.integers(0, 256, (20, 9, 3), np.uint8)).resize((1080, 2400))
    options = {"preset": "ultrafast", "x264-params": "8x8dct=1:cabac=1:colormatrix=bt709"}
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 90, options, width=1080, height=2400)
        stream.time_base = stream.codec_context.time_base = time_base
        metadata_streams = [file.add_data_stream("bin_data") for _ in range(metadata_track_count)]
        t = 0.0
        for index in range(24):
            draw = ImageDraw.Draw(image := wallpaper.copy())
            draw.rectangle((0, 2300 - index * 90, 1080, 2400), "#101828")
            draw.text((60, 2340 - index * 90), "No new messages", "white", font_size=48)
            frame = av.VideoFrame.from_image(image).reformat(
                format="yuv420p", dst_colorspace="ITU709"
            )
            frame.pts, frame.time_base = round(t / time_base), time_base
            file.mux(stream.encode(frame))
            t += rng.uniform(0.008, 0.014) + (gap_s if index == 12 else 0)
        file.mux(stream.encode())
        for metadata_stream in metadata_streams:
            packet = av.Packet(b"frame timestamps")
            packet.stream, packet.time_base = metadata_stream, time_base
            packet.pts, packet.dts, packet.duration = 0, 0, round(t / time_base)
            file.mux(packet)
    # FFmpeg cannot write Android's sample type for timed metadata, so rename the one that it wrote.
    path.write_bytes(path.read_bytes().replace(b"gpmd", b"mett"))


@pytest.mark.parametrize(("metadata_track_count", "gap_s"), [(1, 0.5), (2, 0)])
def test_a_screenrecord_video_ends_on_its_last_frame(cli_runner, metadata_track_count, gap_s):
    write_screenrecord_video(path := cli_runner.directory / "a.mp4", metadata_track_count, gap_s)
    run = cli_runner("render", path, "--no-watermark", "--no-overlays")
    with av.open(str(path)) as file:
        assert (len(file.streams.data), file.streams.video[0].profile) == (
            metadata_track_count,
            "High",
        )
        frames = list(file.decode(video=0))
    actual = run.open_video().get_last_frame()
    previous_error, last_error = (
        np.abs(actual - frame.to_ndarray(format="rgb24")).mean() for frame in frames[-2:]
    )
    assert last_error < 4 < previous_error


@pytest.mark.parametrize("name", ["a.webm", "a.gif", "a.avi", "a.h264", "rotated.mp4"])
def test_other_containers_and_rotated_videos_are_rendered(cli_runner, name):
    filter_graph = "color=red:320x240:d=1[a];color=blue:320x240:d=1[b];[a][b]concat"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", filter_graph, "in." + name],
        cwd=cli_runner.directory,
        check=True,
    )
    rotation_flags = ["-metadata:s:v", "rotate=90"] * name.startswith("rotated")
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", "in." + name, "-c", "copy", *rotation_flags, name],
        cwd=cli_runner.directory,
        check=True,
    )
    run = cli_runner("render", name)
    with av.open(str(cli_runner.directory / name)) as file:
        is_rotated = bool(next(file.decode(video=0)).rotation)
    assert (run.open_video().get_color_names(), run.recording["width"]) == (
        ["red", "blue"],
        240 if is_rotated else 320,
    )


@pytest.mark.parametrize(
    ("name", "coded_size", "pixel_aspect_ratio", "rotation"),
    [
        ("a.mp4", "160:240", "2", 0),
        ("a.webm", "640:240", "1/2", 0),
        ("a.h264", "240:240", "4/3", 0),
        ("a.mp4", "160:240", "2", 90),
    ],
)
def test_a_square_stays_square_at_any_pixel_aspect_ratio(
    cli_runner, name, coded_size, pixel_aspect_ratio, rotation
):
    filter_graph = "color=blue:320x240:d=1,drawbox=40:40:80:80:red:fill"
    ffmpeg_arguments = [
        "-f",
        "lavfi",
        "-i",
        f"{filter_graph},scale={coded_size},setsar={pixel_aspect_ratio}",
        name,
    ]
    subprocess.run(
        ["ffmpeg", "-v", "error", *ffmpeg_arguments], cwd=cli_runner.directory, check=True
    )
    if rotation:
        with (
            av.open(str(cli_runner.directory / name)) as input_file,
            av.open(str(cli_runner.directory / (name := "rotated.mp4")), "w") as output_file,
        ):
            stream = output_file.add_stream_from_template(input_file.streams.video[0])
            stream.set_display_rotation(rotation)
            for packet in input_file.demux():
                if packet.size:
                    packet.stream = stream
                    output_file.mux(packet)
    last_frame = (
        cli_runner("render", name, "--no-watermark", "--no-overlays").open_video().get_last_frame()
    )
    assert last_frame.shape[:2] == ((320, 240) if rotation else (240, 320))
    rows, columns = np.nonzero(last_frame[..., 0] > 128)
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1) == pytest.approx((80, 80), abs=3)
    assert np.median(last_frame[rows, columns], axis=0) == pytest.approx((255, 0, 0), abs=8)


def test_an_extreme_pixel_aspect_ratio_is_rejected(cli_runner):
    ffmpeg_arguments = ["-f", "lavfi", "-i", "color=blue:320x240:d=0.1,setsar=90", "a.mp4"]
    subprocess.run(
        ["ffmpeg", "-v", "error", *ffmpeg_arguments], cwd=cli_runner.directory, check=True
    )
    assert "over the limit" in cli_runner("render", "a.mp4").stderr


@pytest.mark.parametrize("text", ["", "not a video", "ffconcat version 1.0\nfile other.mp4\n"])
def test_a_file_that_is_not_a_video_is_rejected_and_creates_no_run(cli_runner, text):
    cli_runner.write_file("a.mp4", text)
    run = cli_runner("render", "a.mp4")
    assert (run.returncode, run.directory) == (1, None) and "as a video" in run.stderr


@pytest.mark.parametrize("seed", range(3))
def test_property_a_devices_video_plays_back_as_it_decodes(tmp_path, seed):
    """Playback converts only the regions that changed, which must be correct at any frame size."""
    rng = np.random.default_rng(seed)
    width, height = 2 * rng.integers(40, 120, 2)
    builder, pixels = RecordingBuilder(tmp_path), np.zeros((height, width, 3), np.uint8)
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.options = {"tune": "zerolatency"}
    playback = Playback(builder.raw_recording, 0)
    for _ in range(40):
        x, y, w, h = rng.integers(1, (width, height, 50, 50))
        pixels[y : y + h, x : x + w] = rng.integers(0, 256, 3)
        (packet,) = encoder.encode(av.VideoFrame.from_ndarray(pixels))
        builder.advance_time(0.1).writer.write_packet(builder.t, packet.is_keyframe, bytes(packet))
        (frame,) = decoder.decode(packet)
        playback.advance_to(builder.t)
        assert np.abs(playback.pixels - frame.to_ndarray(format="bgra").astype(int)).max() <= 3


@pytest.mark.parametrize("source", ["file", "device"])
@pytest.mark.parametrize(("background", "foreground"), [("white", "#777"), ("black", "blue")])
def test_a_digit_that_becomes_a_similar_one_is_never_left_stale(
    cli_runner, source, background, foreground
):
    def render_frame(text):
        draw = ImageDraw.Draw(image := Image.new("RGB", (320, 240), background))
        draw.text((21, 20), text, foreground, font_size=13)
        return av.VideoFrame.from_image(image).reformat(format="yuv420p")

    builder = RecordingBuilder(cli_runner.directory, watermark=False, overlays=False)
    with av.open(str(cli_runner.directory / "a.h264"), "w") as file:
        options = {"qp": "10", "tune": "zerolatency"}
        stream = file.add_stream("libx264", 10, options, width=320, height=240)
        for index in range(60):
            (packet,) = stream.encode(render_frame("8" if index < 30 else "9"))
            builder.advance_time(0.1).writer.write_packet(
                builder.t, packet.is_keyframe, bytes(packet)
            )
            file.mux(packet)
    flags = "--no-watermark", "--no-overlays"
    run = builder.render_run() if source == "device" else cli_runner("render", "a.h264", *flags)
    last_frame = run.open_video().get_last_frame()[20:36, 20:32]
    old_digit, new_digit = (
        render_frame(text).to_ndarray(format="rgb24")[20:36, 20:32] for text in "89"
    )
    assert np.square(last_frame - new_digit).sum() < np.square(last_frame - old_digit).sum()
    if foreground == "#777":
        assert run.recording["duration_s"] > 3, "the interval around the change is kept"


@pytest.mark.parametrize(
    "flags", [["-metadata", b"title=caf\xe9"], ["-bsf:v", "h264_metadata=matrix_coefficients=8"]]
)
def test_a_video_with_unusual_metadata_is_rendered(cli_runner, flags):
    ffmpeg_arguments = [
        "ffmpeg",
        "-v",
        "error",
        "-f",
        "lavfi",
        "-i",
        "color=white:320x240:d=1",
        *flags,
    ]
    subprocess.run([*ffmpeg_arguments, "a.mp4"], cwd=cli_runner.directory, check=True)
    run = cli_runner("render", "a.mp4")
    assert (run.open_video().get_color_names(), run.warnings) == (["white"], {})


def test_a_low_contrast_change_around_a_high_contrast_one_is_detected():
    detector, pixels = VideoChangeDetector(), np.full((128, 130, 3), 200, np.uint8)

    def detect_changes():
        return detector.detect_changes(to_yuv420(av.VideoFrame.from_ndarray(pixels)))

    assert detect_changes() == [Box(0, 0, 130, 128)]
    pixels[32:64, 32:64], pixels[40:48, 40:44] = 188, 0
    assert [detect_changes(), detect_changes(), detect_changes()] == [
        [Box(40, 40, 4, 8)],
        [Box(32, 32, 32, 32)],
        [],
    ]
