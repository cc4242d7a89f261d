"""A run's name, start time and tested commit."""

import os
import time
from dataclasses import replace
from pathlib import Path

from testcam.commit import get_tested_commit
from testcam.options.table import Options
from testcam.scrub import Scrubber
from testcam.storage.directories import RunInfo


def create_run_info(options: Options, program: str) -> RunInfo:
    """Describe a run that starts now. Outside a CI job, its default name is that of `program`."""
    name = options.name or os.environ.get("GITHUB_JOB") or Path(program).name or "recording"
    return RunInfo(
        replace(options, name=name),
        time.time(),
        time.monotonic(),
        get_tested_commit(),
        Scrubber(os.environ).scrub_text(os.environ.get("TESTCAM_REPRODUCE", "")),
    )
