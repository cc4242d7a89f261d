"""Exits with 1 if the video of the run directory in argv[1] is static, as a black or frozen one is."""

import sys
from pathlib import Path

import av
import numpy as np

from testcam.manifest import load_manifest

#: A larger share of the pixels than a clock or a status bar covers.
MIN_CHANGED_FRACTION = 0.03
#: A smaller difference in gray level may be compression noise.
MIN_PIXEL_DIFFERENCE = 25

run_directory = Path(sys.argv[1])
with av.open(run_directory / load_manifest(run_directory).recordings[0].video) as video:
    frames = (frame.to_ndarray(format="gray").astype(int) for frame in video.decode(video=0))
    first_frame = next(frames)
    changed_fraction = max(
        (float(np.mean(np.abs(frame - first_frame) >= MIN_PIXEL_DIFFERENCE)) for frame in frames),
        default=0.0,
    )
print(f"Up to {changed_fraction:.0%} of the pixels differ from the first frame.")
sys.exit(changed_fraction < MIN_CHANGED_FRACTION)
