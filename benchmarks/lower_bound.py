"""Prints a lower bound on the CPU seconds to trim a video in Python: lower_bound.py INPUT OUTPUT.

It imports PyAV and numpy, decodes INPUT, compares each frame's luma with the previous frame's, and
encodes the frames of OUTPUT with x264's fastest preset. It draws no overlays and writes no file.
"""

import itertools
import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"
import av
import numpy as np


def iter_frames(path):
    with av.open(path) as file:
        file.streams.video[0].thread_count = 1
        yield from file.decode(video=0)


for previous_frame, next_frame in itertools.pairwise(iter_frames(sys.argv[1])):
    np.array_equal(
        *(np.frombuffer(frame.planes[0], np.uint64) for frame in (previous_frame, next_frame))
    )
cpu_s, encoder = time.process_time(), av.CodecContext.create("libx264", "w")
encoder.options, encoder.thread_count, encoder.pix_fmt = {"preset": "ultrafast"}, 1, "yuv420p"
for index, frame in enumerate(iter_frames(sys.argv[2])):
    if not index:
        encoder.width, encoder.height = frame.width, frame.height
        encoder.time_base = frame.time_base
    start_cpu_s = time.process_time()
    encoder.encode(frame)
    cpu_s += time.process_time() - start_cpu_s
print(cpu_s)
