"""The main video waits for a test's title and steps, but only for a bounded time."""

from recording_builder import RecordingBuilder

from testcam.results.run_results import RunResults
from testcam.results.step_resolver import StepResolver
from testcam.timeline.attempt_markers import AttemptMarkerReader
from testcam.timeline.entries import AttemptBoundary


def start_attempt(tmp_path, title):
    """Return a recording in which `title` started at 1 s, and a function that reads its markers."""
    builder = RecordingBuilder(tmp_path).add_frame("red").advance_time(1)
    builder.add_mark(
        "start", title, attempt_id=1, attempt_number=1, reports_failure_immediately=True
    )
    results = RunResults(builder.run_directory)
    reader = AttemptMarkerReader(results, StepResolver(builder.raw_recording, (), results.attempts))

    def read_captions():
        results.read()
        captions = [(m.t, m.caption) for m in reader.read() if isinstance(m, AttemptBoundary)]
        return captions, reader.get_watermark()

    return builder, read_captions


def test_caption_is_withheld_while_the_title_may_still_be_scrubbed(tmp_path):
    builder, read_captions = start_attempt(tmp_path, "sign in[Kiwi-7732]")
    builder.advance_time(19)
    assert read_captions() == ([], 1)
    builder.add_mark("end", "sign in[***]", "passed", attempt_id=1).advance_time(2)
    assert read_captions() == ([(1, "sign in[***]")], 22)


def test_watermark_advances_during_a_long_test(tmp_path):
    builder, read_captions = start_attempt(tmp_path, "soak")
    builder.advance_time(99)
    captions, watermark_t = read_captions()
    assert captions == [(1, "soak")] and watermark_t > 90
