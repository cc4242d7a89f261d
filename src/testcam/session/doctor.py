"""Checks what each target requires, and names the fix for each fault."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from testcam import formatting, interpreter, manifest
from testcam.capture.android import adb
from testcam.capture.apple import simctl
from testcam.capture.source import require_program
from testcam.errors import Fault
from testcam.options.table import Options
from testcam.session.screens import emulator

_MIN_FREE_BYTES = 1_000_000_000


class CheckResult(NamedTuple):
    name: str
    #: "ok"; "failed" for what the chosen target requires; "absent" for what it does not.
    status: str
    detail: str


class _Check(NamedTuple):
    name: str
    is_required: bool
    #: Returns the result's detail, or raises a `Fault`.
    run: Callable[[], str]


def run_checks(options: Options) -> Iterator[CheckResult]:
    """Yield each check's result for `options`, and if none failed, that of a trial recording."""
    has_failure = False
    for check in _list_checks(options):
        yield (result := _run_check(check))
        has_failure |= result.status == "failed"
    if not has_failure:
        yield _run_check(_Check("trial recording", True, lambda: _record_trial(options)))


def _list_checks(options: Options) -> list[_Check]:
    is_android, is_ios = options.target == "android", options.target == "ios"
    checks = [
        _Check("disk", True, lambda: _check_disk(options)),
        _Check(
            "Xvfb",
            options.target == "x11" and not options.display,
            lambda: require_program("Xvfb", "xvfb"),
        ),
        _Check("window manager", options.window_manager, _check_window_manager),
        _Check(
            "fonts for other scripts",
            False,
            lambda: require_program("fc-match", "fontconfig fonts-noto-core"),
        ),
        _Check("Android devices", is_android and not options.avd, lambda: _check_adb(options)),
        _Check(
            "Android emulator", bool(options.avd), lambda: emulator.check_prerequisites(options.avd)
        ),
    ]
    if sys.platform == "darwin" or is_ios:
        checks.append(_Check("iOS simulators", is_ios, lambda: _check_simulators(options)))
    return checks


def _run_check(check: _Check) -> CheckResult:
    try:
        return CheckResult(check.name, "ok", check.run())
    except (Fault, OSError) as error:
        return CheckResult(check.name, "failed" if check.is_required else "absent", str(error))


def _check_window_manager() -> str:
    require_program("dbus-daemon", "dbus")
    return require_program("openbox", "openbox")


def _check_adb(options: Options) -> str:
    if options.target == "android":
        return ", ".join(adb.choose_devices([*options.device]))
    return adb.find_adb_executable()


def _check_simulators(options: Options) -> str:
    if booted := simctl.select_booted_simulators(simctl.list_simulators(), options.device):
        return ", ".join(simulator.name for simulator in booted)
    raise Fault("no-screen", "none is booted, so none can be tried. Run: xcrun simctl boot NAME")


def _check_disk(options: Options) -> str:
    output_directory = Path(options.output_dir).expanduser().absolute()
    directory = next(
        path for path in (output_directory, *output_directory.parents) if path.exists()
    )
    if not os.access(directory, os.W_OK) or not directory.is_dir():
        raise Fault("cannot-write", f"{directory} is not a writable directory. Set --output-dir")
    free_bytes = shutil.disk_usage(directory).free
    free_size = formatting.format_size(free_bytes)
    if free_bytes < _MIN_FREE_BYTES:
        raise Fault(
            "cannot-write",
            f"only {free_size} is free in {directory}. Free some, or set --output-dir",
        )
    return f"{free_size} free"


def _record_trial(options: Options) -> str:
    """Record for one second with `testcam run`, and return the video's dimensions and size."""
    flags = [f"--target={options.target}", *(f"--device={device}" for device in options.device)]
    if options.display:
        flags.append(f"--display={options.display}")
    if options.avd:
        flags.append(f"--avd={options.avd}")
    if options.window_manager:
        flags.append("--window-manager")
    command = ["sleep", "1"]
    if options.target == "x11":
        command = interpreter.build_module_command("testcam.capture.x11.trial_window")
    with tempfile.TemporaryDirectory() as directory:
        flags += [f"--output-dir={directory}", "--keep=always", "--no-debug"]
        process = subprocess.run(
            [*interpreter.build_module_command("testcam"), "run", *flags, "--", *command],
            capture_output=True,
            text=True,
            cwd=directory,
        )
        recordings = [
            recording
            for path in Path(directory).glob(f"*/{manifest.FILE_NAME}")
            for recording in manifest.load_manifest(path.parent).recordings
        ]
    if not recordings:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise Fault("no-screen", last_line.removeprefix("testcam: ").removeprefix("error: "))
    first = recordings[0]
    return f"{first.width}×{first.height}, {formatting.format_size(first.size_bytes)}"
