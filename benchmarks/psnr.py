"""Computes the luma PSNR of a video's frames, against the same frames before encoding."""

import av
import numpy as np

from testcam.render.draw.canvas import Canvas
from testcam.render.timeline_input import TimelineInput
from testcam.results.run_results import RunResults
from testcam.results.step_resolver import StepResolver
from testcam.storage.directories import RunDirectory
from testcam.storage.playback import Playback
from testcam.storage.reader import read_last_record_time
from testcam.storage.record_stream import RecordStream
from testcam.timeline.attempt_markers import AttemptMarkerReader
from testcam.timeline.output_frames import OutputFrame, RenderStyle, build_video_timeline

BT709_LUMA = np.float32([0.0722, 0.7152, 0.2126, 0]) * np.float32(219 / 255)


def iter_output_frames(run_directory, raw_recording):
    """Yield the output frames of the main video of a finished run with default options."""
    results = RunResults(run_directory)
    results.finalize_results(read_last_record_time(raw_recording))
    timeline_input = TimelineInput(results)
    marker_reader = AttemptMarkerReader(results, StepResolver(raw_recording, (), results.attempts))
    timeline = build_video_timeline(
        timeline_input.iter_records(RecordStream(raw_recording, 0.0, ())),
        RenderStyle(timestamp_label=run_directory.read_info().commit[:7]),
        markers=timeline_input.iter_markers(marker_reader),
    )
    return (item for item in timeline if isinstance(item, OutputFrame))


def compute_psnr_percentiles(run_path):
    """Return the median and the 5th percentile of the PSNR, in dB, of the video in `run_path`."""
    run_directory = RunDirectory(run_path)
    (raw_recording,) = run_directory.list_raw_recordings()
    output_frames = iter_output_frames(run_directory, raw_recording)
    canvas, playback, psnr_values = Canvas((1920, 1080)), Playback(raw_recording, 0), []
    with av.open(str(run_path / "screen.mp4")) as video:
        for index, (output_frame, frame) in enumerate(
            zip(output_frames, video.decode(video=0), strict=True)
        ):
            changed_boxes = playback.advance_to(output_frame.frame.t)
            canvas.paint_frame(playback.pixels, changed_boxes, output_frame.layers)
            if index % 3 == 0:
                mean_squared_error = np.mean(
                    (canvas.pixels @ BT709_LUMA + 16 - frame.to_ndarray()[:1080]) ** 2
                )
                psnr_values.append(float(10 * np.log10(255**2 / max(mean_squared_error, 1e-3))))
    return np.percentile(psnr_values, [50, 5]).tolist()
