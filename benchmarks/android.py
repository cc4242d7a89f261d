"""Measures the host's CPU use at normal priority while testcam records a fake Android device.

The screen changes 30 times a second and is tapped once a second. Its frames are small, so adb
transfers less data than it would from a real device.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import host_environment
import psutil
import resource_usage

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from fake_device import FakeDevice

DURATION_S = 10


def get_recorder_cpu_s(recorder):
    processes = [recorder, *recorder.children(recursive=True)]
    reaped_cpu_s = sum(sum(process.cpu_times()[2:4]) for process in processes)
    return resource_usage.get_cpu_times_s(processes)[0] + reaped_cpu_s


def measure_cpu_fraction(api_level, directory):
    """Return the fraction of one core that recording a device with API level `api_level` uses."""
    device = FakeDevice(api_level)
    subprocess.run(["adb", "connect", device.serial], check=True, capture_output=True)
    command = [
        sys.executable,
        "-m",
        "testcam",
        "run",
        "--target",
        "android",
        "--device",
        device.serial,
        "sleep",
        "60",
    ]
    process = subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)
    time.sleep(4)
    initial_cpu_s, start_t = (
        get_recorder_cpu_s(recorder := psutil.Process(process.pid)),
        time.monotonic(),
    )
    for frame_index in range(30 * DURATION_S):
        device.do_set("color", ("red", "blue")[frame_index % 2])
        if frame_index % 30 == 0:
            device.do_tap(300, 300)
        time.sleep(1 / 30)
    cpu_fraction = (get_recorder_cpu_s(recorder) - initial_cpu_s) / (time.monotonic() - start_t)
    process.terminate()
    process.wait()
    return cpu_fraction


host_environment.remove_secret_variables()
with tempfile.TemporaryDirectory() as home_directory, socket.socket() as port_socket:
    port_socket.bind(("127.0.0.1", 0))
    os.environ |= {
        "ANDROID_ADB_SERVER_PORT": str(port_socket.getsockname()[1]),
        "HOME": home_directory,
    }
    os.environ |= {"ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0"}
    port_socket.close()
    try:
        for level in (34, 33):
            print(
                f"API {level}: {measure_cpu_fraction(level, home_directory):.1%} of a core (target: under 3%)"
            )
    finally:
        subprocess.run(["adb", "kill-server"], check=False)
