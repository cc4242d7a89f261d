"""Baselines A (three passes) and B (one live pass), with the system's ffmpeg."""

import subprocess

FFMPEG = ["ffmpeg", "-v", "error", "-y"]
ULTRAFAST_FLAGS = [
    "-c:v",
    "libx264",
    "-preset",
    "ultrafast",
    "-pix_fmt",
    "yuv420p",
    "-movflags",
    "+faststart",
]
LIVE_SETTINGS = {
    "A": (15, ULTRAFAST_FLAGS),
    "B": (30, ["-c:v", "libx264", "-crf", "20", "-preset", "veryfast", "-pix_fmt", "yuv420p"]),
}
SUBTITLE_HEADER = """[Script Info]
PlayResX: 1920
PlayResY: 1080
[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, BorderStyle, Outline, Alignment, MarginV
Style: Default,DejaVu Sans Mono,48,&H00FFFFFF,3,16,2,90
[Events]
Format: Start, End, Style, Text
"""


def start_live_recording(baseline_name, env, output_path):
    fps, encoder_flags = LIVE_SETTINGS[baseline_name]
    input_flags = (
        f"-f x11grab -framerate {fps} -video_size 1920x1080 -draw_mouse 0 -i {env['DISPLAY']}"
    )
    return subprocess.Popen(
        [*FFMPEG, *input_flags.split(), *encoder_flags, output_path], env=env, stdin=subprocess.PIPE
    )


def run_editing_passes(raw_video_path, actions, directory):
    """Trim `raw_video_path` to `actions`, add a subtitle for each, and return the result's path.

    Each action is `(start_t, end_t)`, in seconds of the raw video.
    """
    intervals, subtitle_lines = [], []
    for start_t, end_t in actions:
        if intervals and start_t - 0.25 <= intervals[-1][1]:
            intervals[-1][1] = end_t + 1
        else:
            intervals.append([max(0, start_t - 0.25), end_t + 1])
        video_t = sum(last_t - first_t for first_t, last_t in intervals) - (end_t + 1 - start_t)
        subtitle_lines.append(
            f"Dialogue: 0:00:{video_t:05.2f},0:00:{video_t + 1:05.2f},Default,action"
        )
    trim_filters = [
        f"[0:v]trim=start={first_t}:end={last_t},setpts=PTS-STARTPTS[v{index}];"
        for index, (first_t, last_t) in enumerate(intervals)
    ]
    filter_graph = (
        "".join(trim_filters)
        + "".join(f"[v{index}]" for index in range(len(trim_filters)))
        + f"concat=n={len(trim_filters)}[v]"
    )
    (directory / "labels.ass").write_text(SUBTITLE_HEADER + "\n".join(subtitle_lines))
    for arguments in (
        [
            "-i",
            raw_video_path,
            "-filter_complex",
            filter_graph,
            "-map",
            "[v]",
            "-r",
            "15",
            *ULTRAFAST_FLAGS,
            "cut.mp4",
        ],
        ["-i", "cut.mp4", "-vf", "subtitles=labels.ass", "-r", "15", *ULTRAFAST_FLAGS, "final.mp4"],
    ):
        subprocess.run([*FFMPEG, *arguments], cwd=directory, check=True, stdin=subprocess.DEVNULL)
    return directory / "final.mp4"
