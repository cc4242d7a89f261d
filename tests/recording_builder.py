"""Builds raw recordings with a simulated clock, without a display."""

import numpy as np
from support import COLORS, RunResult

from testcam.geometry import Box
from testcam.options.table import Options
from testcam.session.finish import finalize_run
from testcam.storage.budget import StorageBudget
from testcam.storage.directories import RunDirectory, RunInfo
from testcam.storage.journal import Journal, Mark, MarkWatermark, RunEnd
from testcam.storage.records import RecordingHeader
from testcam.storage.writer import TICK_INTERVAL_S, RawRecordingWriter


class RecordingBuilder:
    """Writes a run's raw recording and journal at the simulated time `t`. Methods can be chained."""

    def __init__(self, output_directory, size=(320, 240), reclaim=lambda _: 0, **options):
        self.run_info = RunInfo(
            Options(output_dir=str(output_directory), name="run", **options), 0, 0, "abc1234def"
        )
        self.run_directory = RunDirectory.create_for_run(self.run_info)
        self.journal = Journal(self.run_directory)
        self.budget = StorageBudget(self.run_info.options.max_size, output_directory, reclaim)
        self.raw_recording = self.run_directory.get_raw_recording("screen")
        self.writer = RawRecordingWriter(
            self.raw_recording,
            RecordingHeader("x11", "screen"),
            self.run_info,
            self.budget,
            self.journal,
        )
        self.writer.get_run_time = lambda: self.t
        self.size = size
        self.t = self._last_tick_t = 0.0

    def add_frame(self, pixels, region=None, content=...):
        """Write `pixels`, a BGRA array or a name in `COLORS`, to `region` (by default the screen).

        `content` is the box that windows occupy: the whole screen by default, or None for no
        window.
        """
        region = region or Box(0, 0, *self.size)
        if isinstance(pixels, str):
            pixels = np.full((region.h, region.w, 4), (*COLORS[pixels][::-1], 0), np.uint8)
        self.writer.write_frame(
            self.t, self.size, region, pixels, Box(0, 0, *self.size) if content is ... else content
        )
        return self

    def advance_time(self, duration_s):
        """Advance the clock by `duration_s`, and write the ticks that capture would write."""
        self.t += duration_s
        while self._last_tick_t + TICK_INTERVAL_S <= self.t:
            self._last_tick_t += TICK_INTERVAL_S
            self.writer.write_tick(self._last_tick_t)
            self.journal.add_entry(MarkWatermark(self._last_tick_t))
        return self

    def simulate_stall(self, duration_s):
        """Advance the clock by `duration_s` without ticks, which leaves a capture gap."""
        self.t = self._last_tick_t = self.t + duration_s
        self.writer.write_tick(self.t)
        return self

    def add_input(self, event_type, *fields):
        self.writer.write_input(event_type(self.t, *fields))
        return self

    def add_mark(self, event, title, *fields, **named_fields):
        self.journal.add_entry(Mark(self.t, event, title, *fields, **named_fields))
        return self

    def end_run(self, exit_code=0):
        self.writer.close("finished")
        self.journal.add_entry(RunEnd(self.t, exit_code))
        return self

    def render_run(self, exit_code=0, queue=None):
        self.end_run(exit_code)
        finalize_run(self.run_directory, self.run_directory, self.run_info, lambda _: None, queue)
        return RunResult(self.run_directory.path)
