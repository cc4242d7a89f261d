import shutil
import subprocess

import pytest

from testcam.capture.x11.browser_windows import classify_browser_process


@pytest.mark.parametrize(
    ("name", "flag", "expected"),
    [
        ("chromium", "--remote-debugging-port=0", True),
        ("shop", "--remote-debugging-port=9", True),
        ("chromium", "--remote-debugging-pipe", False),
        ("firefox-esr", "--remote-debugging-port=0", False),
        ("shop", "--verbose", None),
    ],
)
def test_only_a_browser_that_can_be_attached_to_is_waited_for(tmp_path, name, flag, expected):
    (tmp_path / name).symlink_to(shutil.which("sh"))
    command = [tmp_path / name, "-c", "echo; read line", flag]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        browser = classify_browser_process(process.pid)
    assert (browser and browser.attach_deadline > 0) == expected
