"""Suites in which each failure has one expected frame, and a check that its clip ends there."""

import re
import shutil
import sys

from PIL import Image
from support import FIXTURES, NODE_MODULES, classify_color

BROWSERS = {"shell": "chromium-headless-shell", "full": "chromium"}
#: The command of each suite, and its number of failures per round.
SUITES = {
    "playwright": ([NODE_MODULES / ".bin/playwright", "test", "--workers", "2"], 10),
    "mocha": ([NODE_MODULES / ".bin/mocha", "kinds.mocha.js"], 4),
    "pytest": ([sys.executable, "-m", "pytest", "-q", "-p", "no:pytest-qt", "kinds_pytest.py"], 4),
}


def record_suite(cli_runner, suite, browser, rounds=1):
    shutil.copytree(FIXTURES / "expected_frames", cli_runner.directory, dirs_exist_ok=True)
    env = {"CHROMIUM": shutil.which(BROWSERS[browser]), "ROUNDS": str(rounds)}
    return cli_runner.run(SUITES[suite][0], env=env)


def get_expected_and_actual_colors(run):
    """Return `(expected, actual)` color names for each chapter of `run`, by title.

    `expected` is taken from the title, and `actual` from the still and the clip's last frame.
    """
    colors_by_title = {}
    for chapter in run.chapters:
        expected, actual = re.findall("red|yellow", chapter["title"])[-1:], []
        if "clip" in chapter:
            last_frame = run.open_video(chapter["clip"]).get_last_frame()
            with Image.open(run.directory / chapter["still"]) as still:
                position = still.width * 3 // 4, still.height * 3 // 4
                actual = sorted(
                    {
                        classify_color(still.getpixel(position)),
                        classify_color(last_frame[position[::-1]]),
                    }
                )
        colors_by_title[chapter["title"]] = expected, actual
    return colors_by_title
