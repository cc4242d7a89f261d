import itertools
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from drawn_text import TOKEN, count_text_pixels, read_stored_frames
from fake_device import INPUT_LOG_PROPERTY, FakeDevice
from support import COLORS, FIXTURES, build_environment, is_alive, wait_until

from testcam.capture.android import logs, privacy
from testcam.capture.android.adb import Adb
from testcam.capture.android.crashes import CrashLogParser
from testcam.capture.android.screenrecord import ScreenrecordStream
from testcam.errors import NoScreenError
from testcam.ownership import Owner
from testcam.session.screens import emulator
from testcam.storage.directories import RunDirectory
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import PointerEvent, VideoPacket


@pytest.fixture
def connect_device(cli_runner):
    """Start a private adb server with discovery disabled. Yield a function that connects a
    `FakeDevice`.
    """
    with socket.create_server(("127.0.0.1", 0)) as port_socket:
        port = port_socket.getsockname()[1]
    cli_runner.env |= {
        "ANDROID_ADB_SERVER_PORT": str(port),
        "ADB_MDNS": "0",
        "ADB_EMU": "0",
        "ADB_USB": "0",
    }
    cli_runner.env |= {
        "HOME": str(cli_runner.directory),
        "ANDROID_HOME": str(cli_runner.directory / "sdk"),
        "ANDROID_SERIAL": "",
    }
    devices = []

    def run_adb(*arguments):
        subprocess.run(
            ["adb", *arguments],
            env=build_environment(**cli_runner.env),
            capture_output=True,
            check=True,
            timeout=30,
        )

    def connect_device(api_level, **options):
        devices.append(device := FakeDevice(api_level, **options))
        run_adb("connect", device.serial)
        run_adb("-s", device.serial, "wait-for-device")
        return device

    run_adb("start-server")
    yield connect_device
    run_adb("kill-server")
    for device in devices:
        device.close_connections()


def build_script_command(*steps):
    """Return a shell command that runs `steps`: seconds to sleep, `$COMMAND`, or a `FakeDevice`
    command.
    """
    lines = []
    for step in steps:
        if isinstance(step, float):
            lines.append(f"sleep {step}")
        elif step.startswith("$"):
            lines.append(step[1:])
        else:
            lines.append(f"adb shell fake {step}")
    return ["sh", "-c", "; ".join(lines)]


def record_steps(cli_runner, *steps, flags=()):
    return cli_runner.run(build_script_command(*steps), "--target", "android", *flags)


def read_stored_records(run, record_type):
    return [
        stored.record
        for raw_recording in RunDirectory(run.directory).list_raw_recordings()
        for stored in RawRecordingReader(raw_recording).read()
        if isinstance(stored.record, record_type)
    ]


@pytest.mark.parametrize("api_level", [33, 34, 36])
def test_touches_keys_and_tests_are_synchronized_with_the_frames(
    cli_runner, connect_device, api_level
):
    device = connect_device(api_level)
    run = record_steps(
        cli_runner,
        "test started adds",
        0.7,
        "tap 540 1200 green",
        0.7,
        "swipe",
        0.7,
        "pinch",
        0.7,
        "key BACK 4",
        "key 4 11",
        "test finished adds",
        "test started pays",
        "set color red",
        4.0,
        "test failed pays",
        0.3,
        "set color purple",
        "test finished pays",
        0.7,
    )
    recording = run.recording
    assert (recording["source"], recording["width"], recording["height"]) == ("android", 576, 1280)
    assert [event.get("label", event["kind"]) for event in recording["events"]] == [
        "click",
        "drag",
        "pinch",
        "Back",
        "typing",
    ]
    color_durations, (tap, _, pinch, *_) = (
        run.open_video().get_color_durations(),
        recording["events"],
    )
    assert [name for name, _ in color_durations] == ["white", "green", "red", "purple"]
    assert (tap["x"], tap["y"], tap["t_s"]) == (
        288,
        640,
        pytest.approx(color_durations[0][1], abs=0.15),
    )
    pinch_frame = run.open_video().get_frame_at(pinch["t_s"] + 0.3)
    assert pinch_frame[427, 160, 0] > 180 and pinch_frame[693, 416, 0] > 180, (
        "a marker for each finger"
    )
    assert [(chapter["title"], chapter["status"]) for chapter in run.chapters] == [
        ("CartTest::adds", "passed"),
        ("CartTest::pays", "failed"),
    ]
    assert run.find_chapter("pays")["message"].startswith("java.lang.AssertionError: empty")
    assert run.open_video(run.find_chapter("pays")["clip"]).get_color_names(30, 300)[-1] == "red"
    assert recording["duration_s"] < recording["wall_s"]
    assert "capture-gap" not in run.warnings
    assert (device.properties[INPUT_LOG_PROPERTY], device.recorders) == ("", {})


def test_a_class_that_fails_before_its_tests_is_a_failed_chapter(cli_runner, connect_device):
    connect_device(34)
    run = record_steps(cli_runner, 0.3, "set color red", 0.3, "test failed", 0.3)
    assert [(chapter["title"], chapter["status"]) for chapter in run.chapters] == [
        ("CartTest", "failed")
    ]
    assert run.find_chapter("CartTest")["message"].startswith("java.lang.AssertionError: empty")


def test_an_old_device_is_recorded_past_its_time_limit_with_warnings(cli_runner, connect_device):
    connect_device(29).time_limit_s = 1
    run = record_steps(
        cli_runner, "set color red", 1.2, "set color green", 1.2, "set color blue", 0.6
    )
    assert run.open_video().get_color_names()[-3:] == ["red", "green", "blue"]
    assert (
        "API 34" in run.warnings["input-unobserved"] and "3 minutes" in run.warnings["segment-gap"]
    )


@pytest.mark.parametrize(("api_level", "should_continue"), [(33, False), (34, True)])
def test_a_stream_ends_at_its_time_limit_while_still_open(
    cli_runner, connect_device, monkeypatch, api_level, should_continue
):
    device, clock = connect_device(api_level), [0]
    for name, value in cli_runner.env.items():
        monkeypatch.setenv(name, value)
    recorder = ScreenrecordStream(
        Adb(device.serial), (320, 640), 0, lambda: clock[0], lambda _: None
    )
    recorder.start()
    clock[0] = 179
    result_before_limit = recorder.read_frames(0)
    clock[0] = 180
    result_at_limit = recorder.read_frames(0)
    recorder.stop()
    assert (result_before_limit, result_at_limit) == (True, should_continue)


def test_a_device_without_the_shell_protocol_is_rejected_with_the_reason(
    cli_runner, connect_device
):
    connect_device(23)
    run = record_steps(cli_runner, 0.1)
    assert run.returncode == 125 and "has API 23. Recording needs 24" in run.stderr


def test_a_bitrate_below_screenrecords_minimum_is_clamped(cli_runner, connect_device):
    device = connect_device(34)
    assert record_steps(
        cli_runner, 0.3, flags=["--bitrate", "0.05"]
    ).open_video().get_color_names() == ["white"]
    assert any("--bit-rate 100000 " in line for line in device.commands)


def test_a_static_screen_is_recorded_at_a_size_that_the_encoder_accepts(cli_runner, connect_device):
    device = connect_device(34)
    device.max_side_pixels = 1000
    run = record_steps(cli_runner, 2.0, flags=["--no-trim", "--bitrate", "2"])
    assert (run.recording["height"], run.open_video().get_color_names()) == (960, ["white"])
    assert run.open_video().duration_s == pytest.approx(run.recording["wall_s"], abs=0.3)
    assert any("--bit-rate 2000000" in line for line in device.commands)
    assert "Compose" in run.warnings["input-unobserved"]


@pytest.mark.parametrize(
    ("api_level", "rotation", "method"),
    [(31, 1, "tap"), (33, 1, "tap"), (33, 3, "tap"), (36, 1, "tap"), (36, 3, "touch")],
)
def test_touch_positions_and_the_keyboard_region_follow_a_rotation(
    cli_runner, connect_device, api_level, rotation, method
):
    connect_device(api_level)
    steps = (
        f"rotate {rotation}",
        "set keyboard 1",
        f"{method} 2300 100",
        0.7,
        f"{method} 500 1000",
        0.7,
    )
    click, typing = record_steps(cli_runner, *steps, flags=["--resolution", "540p"]).recording[
        "events"
    ]
    assert (click["x"], click["y"], typing["kind"]) == (514, 502, "typing")


def list_color_visibility(video, color):
    """Return, for each frame of `video`, whether any pixel has `color`."""
    return [(np.abs(pixels - COLORS[color]).max(2) < 60).any() for _, pixels in video.iter_frames()]


@pytest.mark.parametrize(
    ("api_level", "rotation", "rotated_patches"),
    [
        # Green is drawn at the mask's coordinates, and at its physical position on the screen.
        (36, 1, "green,100,600,300,200 green,600,680,200,300"),
        (33, 3, "green,100,600,300,200 green,1540,100,200,300"),
        (34, 2, "green,100,600,300,200"),
    ],
)
def test_a_mask_covers_its_region_through_a_rotation(
    cli_runner, connect_device, api_level, rotation, rotated_patches
):
    # This display does not fill its video, so there is a black bar above it even without rotation.
    device = connect_device(api_level, size=(1080, 2340))
    device.do_draw(secret := "green,100,600,300,200")
    steps = (
        0.7,
        f"rotate {rotation} {rotated_patches} blue,900,400,150,150",
        "tap 200 700",
        "tap 950 450",
        1.5,
    )
    flags = ["--mask", "100,600,300,200", "--no-trim", "--keep-take"]
    run = record_steps(cli_runner, *steps, f"rotate 0 {secret}", 1.0, flags=flags)
    assert not any(list_color_visibility(run.open_video(), "green"))
    assert [
        is_visible
        for is_visible, _ in itertools.groupby(list_color_visibility(run.open_video(), "blue"))
    ] == [0, 1, 0]
    presses = [
        pointer for pointer in read_stored_records(run, PointerEvent) if pointer.phase == "down"
    ]
    assert [press.x > 230 for press in presses] == [True], "only the tap outside the mask is stored"
    mask_pixels = np.abs(run.open_video().get_last_frame()[:1200] - COLORS["mask"]).max(2) < 12
    assert mask_pixels.sum() == pytest.approx(167 * 113, rel=0.1), (
        "after rotating back, only the mask is covered"
    )


def list_visibility_runs(video, color):
    """Return the result of `list_color_visibility` with consecutive equal values merged."""
    return [is_visible for is_visible, _ in itertools.groupby(list_color_visibility(video, color))]


def test_a_mask_hides_everything_while_the_display_has_another_size(cli_runner, connect_device):
    connect_device(34).do_draw(secret := "green,100,600,300,200", blue := "blue,900,400,150,150")
    fold_steps = "resize 1800 2000 green,1200,1500,300,200", "tap 1300 1600", 1.5
    steps = 1.5, *fold_steps, f"resize 1080 2400 {secret} {blue}", 4.5
    run = record_steps(
        cli_runner, *steps, flags=["--mask", "100,600,300,200", "--no-trim", "--keep-take"]
    )
    assert (
        list_visibility_runs(run.open_video(), "green"),
        list_visibility_runs(run.open_video(), "blue"),
    ) == (
        [0],
        [1, 0, 1],
    )
    assert [pointer.phase for pointer in read_stored_records(run, PointerEvent)] == ["up"]
    assert "--mask" in run.warnings["mask-lost"]


@pytest.mark.parametrize(
    ("change_command", "restore_command"),
    [("rotate 1", "rotate 0"), ("resize 1800 2000", "resize 1080 2400")],
    ids=["rotated", "folded"],
)
def test_a_render_mask_hides_everything_while_the_display_is_rotated_or_resized(
    cli_runner, connect_device, change_command, restore_command
):
    connect_device(34).do_draw(secret := "green,100,600,300,200", blue := "blue,900,400,150,150")
    steps = (
        3.5,
        f"{change_command} green,1200,700,300,200",
        "tap 1300 800",
        2.5,
        f"{restore_command} {secret} {blue}",
    )
    run = record_steps(cli_runner, *steps, 4.5, flags=["--keep-take"])
    assert any(list_color_visibility(run.open_video(), "green"))
    rendered_run = cli_runner("render", run.directory, "--mask", "45,310,180,125", "--no-trim")
    assert (
        list_visibility_runs(rendered_run.open_video(), "green"),
        list_visibility_runs(rendered_run.open_video(), "blue"),
    ) == (
        [0],
        [1, 0, 1],
    )
    assert rendered_run.recording["events"] == []


@pytest.mark.parametrize("flags", [[], ["--no-causes"]])
def test_a_crash_and_an_anr_are_causes_and_no_other_log_line_is_stored(
    cli_runner, connect_device, flags
):
    device = connect_device(34)
    steps = "test started pays", 0.3, "crash_app", "test failed pays", "test finished pays", 0.3
    run = record_steps(cli_runner, *steps, flags=["--keep-take", *flags])
    causes = [
        (cause["kind"], cause["text"]) for cause in run.find_chapter("pays").get("causes", [])
    ]
    expected = [
        ("crash", "com.shop crashed: IllegalStateException: no cart"),
        ("crash", "com.shop is not responding: Input dispatching timed out"),
    ]
    assert sorted(causes) == ([] if flags else expected)
    assert any("AndroidRuntime" in line for line in device.commands) == (not flags)
    assert not any(
        b"Unstored" in path.read_bytes() for path in run.directory.rglob("*") if path.is_file()
    )


def test_a_native_crash_names_its_signal():
    text = "Fatal signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0 in tid 7 (GLThread 2), pid 5 (com.shop)"
    assert CrashLogParser().parse_line(logs.LogLine(0, "libc", text)) == "com.shop crashed: SIGSEGV"


def test_taps_on_the_keyboard_or_a_secure_window_have_no_stored_position(
    cli_runner, connect_device
):
    connect_device(34)
    steps = [
        "set keyboard 1",
        "tap 300 300",
        0.6,
        "tap 111 2000",
        "set keyboard 0",
        0.8,
        "set secure 1",
        "tap 222 900",
        0.6,
    ]
    run = record_steps(cli_runner, *steps, flags=["--keep-take"])
    assert [event["kind"] for event in run.recording["events"]] == ["click", "typing"]
    assert {(pointer.x, pointer.y) for pointer in read_stored_records(run, PointerEvent)} == {
        (160, 160)
    }
    assert "FLAG_SECURE" in run.warnings["secure-window"]


def test_with_a_mask_the_devices_own_video_is_never_stored(cli_runner, connect_device):
    connect_device(34)
    run = record_steps(
        cli_runner, 0.5, "set color red", 0.5, flags=["--keep-take", "--mask", "0,0,1080,300"]
    )
    assert read_stored_records(run, VideoPacket) == []
    assert (
        run.open_video().get_color_names(30, 150),
        run.open_video().get_color_names(30, 180),
    ) == (["mask"], ["white", "red"])


def test_a_device_crash_keeps_the_earlier_frames(cli_runner, connect_device):
    connect_device(34)
    run = record_steps(cli_runner, 0.3, "set color red", 0.3, "crash", 1.5, "$exit 5")
    assert (run.returncode, run.open_video().get_color_names(), run.recording["stop_reason"]) == (
        5,
        ["white", "red"],
        "capture-failed",
    )
    assert "crashed" in run.warnings["capture-failed"]


def test_recording_resumes_after_adb_loses_the_device(cli_runner, connect_device):
    device = connect_device(34)
    reconnect_step = f"$adb disconnect {device.serial}; sleep 1; adb connect {device.serial}; adb wait-for-device"
    run = record_steps(
        cli_runner, "set color red", 0.3, reconnect_step, 3.0, "tap 540 1200 blue", 0.6
    )
    assert (
        run.open_video().get_color_names()[-2:] == ["red", "blue"] and "segment-gap" in run.warnings
    )
    assert (
        [event["kind"] for event in run.recording["events"]],
        device.properties[INPUT_LOG_PROPERTY],
    ) == (
        ["click"],
        "",
    )


@pytest.mark.parametrize("method", ["terminate", "kill"])
def test_the_device_is_restored_after_a_cancel_and_cannot_be_recorded_twice(
    cli_runner, connect_device, method
):
    device = connect_device(34)
    device.properties[INPUT_LOG_PROPERTY] = "INFO"
    process = cli_runner.start_run(
        build_script_command("set color red", 0.6, "$touch ready", 60.0), "--target", "android"
    )
    cli_runner.wait_for_file("ready")
    run_directory, (pid,) = cli_runner.find_latest_run_directory(), device.recorders
    second_run = record_steps(cli_runner, 0.1)
    assert second_run.returncode == 125 and "already being recorded" in second_run.stderr
    getattr(process, method)()
    cli_runner.wait_for_result(process)
    wait_until(lambda: device.properties[INPUT_LOG_PROPERTY] == "INFO" and not device.recorders)
    assert [line for line in device.commands if "kill" in line] == [f"kill -INT {pid}"]
    assert cli_runner("render", run_directory).open_video().get_color_names()[-1] == "red"


def test_several_devices_record_at_once(cli_runner, connect_device):
    devices = {"red": connect_device(34), "blue": connect_device(33, size=(720, 1280))}
    run = record_steps(
        cli_runner,
        *(
            f"$adb -s {device.serial} shell fake set color {color}"
            for color, device in devices.items()
        ),
        0.5,
    )
    last_colors = {
        recording["name"]: run.open_video(recording["video"]).get_color_names()[-1]
        for recording in run.manifest["recordings"]
    }
    assert last_colors == {device.serial: color for color, device in devices.items()}
    missing_device_run = record_steps(cli_runner, 0.1, flags=["--device", "nope"])
    assert (
        missing_device_run.returncode == 125
        and "nope is not connected" in missing_device_run.stderr
    )


@pytest.fixture
def sdk(cli_runner, connect_device):
    cli_runner.write_file(
        "sdk/emulator/emulator",
        f'#!/bin/sh\nexec {sys.executable} {FIXTURES / "fake_emulator.py"} "$@"\n',
    )
    (cli_runner.directory / "sdk/emulator/emulator").chmod(0o755)


def test_an_avd_is_booted_and_all_of_its_processes_are_stopped(cli_runner, sdk):
    process = cli_runner.start_run(
        build_script_command("set color red", "$touch ready; echo $ANDROID_SERIAL", 1.0),
        "--avd",
        "pixel",
    )
    cli_runner.wait_for_file("ready")
    crashpad_process = psutil.Process(int((cli_runner.directory / "crashpad").read_text()))
    run = cli_runner.wait_for_result(process)
    assert (
        run.stdout.startswith("emulator-55")
        and run.open_video().get_color_names()[-1] == "red"
        and not is_alive(crashpad_process)
    )


@pytest.mark.parametrize(
    ("env", "expected_message"),
    [({}, "PANIC: Broken AVD"), ({"NO_KVM": "/dev/kvm is not found"}, "is not found")],
)
def test_a_boot_failure_reports_the_emulators_error_message(cli_runner, sdk, env, expected_message):
    run = cli_runner.run(["true"], "--avd", "broken", env=env)
    assert run.returncode == 125 and expected_message in run.stderr


@pytest.mark.parametrize(
    ("size", "was_booted", "required_space"),
    [
        ("6442450944", False, "7.7 GB"),
        ("6G", False, "7.7 GB"),
        ("4096MB", False, "5.2 GB"),
        ("2G", False, None),
        ("6G", True, None),
    ],
)
def test_a_first_boot_requires_disk_space_for_the_avds_data_partition(
    cli_runner, monkeypatch, size, was_booted, required_space
):
    cli_runner.write_file("emulator/emulator", "#!/bin/sh\n")
    (cli_runner.directory / "emulator/emulator").chmod(0o755)
    cli_runner.write_file(
        "a.avd/config.ini", f"disk.dataPartition.size=800M\ndisk.dataPartition.size = {size}"
    )
    if was_booted:
        cli_runner.write_file("a.avd/userdata-qemu.img", "")
    for name in ("ANDROID_HOME", "ANDROID_AVD_HOME"):
        monkeypatch.setenv(name, str(cli_runner.directory))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5 * 10**9))
    if required_space:
        with pytest.raises(
            NoScreenError, match=f"needs {required_space} in .*a.avd, which has 5.0 GB"
        ):
            emulator.check_prerequisites("a")
    else:
        assert emulator.check_prerequisites("a") == str(cli_runner.directory / "emulator/emulator")


def test_dispatcher_log_lines_and_window_layouts_are_parsed():
    log = logs.DispatcherLogParser()
    assert log.parse_line(
        "injectInputEvent: event=MotionEvent { action=DOWN, id[0]=0, eventTime=1, displayId=0 }"
    ) == [("down", 1, 0, 0, False)]
    assert (
        log.parse_line(
            "notifyMotion - id=1 eventTime=2, displayId=0, action=POINTER_DOWN(1), actionButton=0x0"
        )
        == []
    )
    assert log.parse_line("  Pointer 1: id=3, toolType=FINGER, x=10.5, y=20.0, pressure=1") == [
        ("down", 4, 10.5, 20, True)
    ]
    log.parse_line("notifyMotion - id=2 eventTime=3ns, displayId=2, action=DOWN, actionButton=0x0")
    assert log.parse_line("  Pointer 0: id=0, toolType=FINGER, x=10.5, y=20.0, pressure=1") == []
    assert privacy.parse_window_layout(
        "Window #0 Window{a u0 bank}:\n fl=81912100"
    ).has_secure_window
    assert privacy.parse_window_layout("Can't find service: window").is_touch_private(
        logs.Touch("down", 1, 5, 5, False)
    )


@pytest.mark.parametrize(
    ("line", "back_key_code", "digit_four_key_code"),
    [
        ("injectInputEvent: event=KeyEvent {{ action={}, keycode={}, x}}", "4(BACK)", "11(4)"),
        ("notifyKey - id=1, action={}, flags=0x8, keyCode={}, scanCode=0x5", "BACK", "4"),
        ("KeyEvent(action={}, flags=0x00000008, keyCode={}, scanCode=5)", "BACK(4)", "4(11)"),
        ("KeyEvent(action={}, flags=0x00000008, keyCode={}, scanCode=5)", "4", "11"),
    ],
)
def test_back_is_named_and_the_digit_that_shares_its_number_is_not(
    line, back_key_code, digit_four_key_code
):
    parse_line = (
        logs.parse_input if line.startswith("KeyEvent") else logs.DispatcherLogParser().parse_line
    )
    events = [("DOWN", back_key_code), ("UP", back_key_code), ("DOWN", digit_four_key_code)]
    assert [parse_line(line.format(*event)) for event in events] == [[("Back",)], [], [("",)]]


def test_property_corrupt_logs_never_raise():
    rng = np.random.default_rng(6)
    valid_lines = [
        "1700000000.250 667 2304 I InputDispatcher: injectInputEvent: event=MotionEvent { action=POINTER_UP(1), id[0]=0, x[0]=3, y[0]=6 }",
        "1700000000.250 667 2304 I InputDispatcher: notifyKey - action=DOWN, keyCode=BACK, x",
        "RecentQueue: length=1\n KeyEvent(action=DOWN, keyCode=BACK(4), x), age=80ms\n",
        "  Window #0 Window{a u0 InputMethod}:\n fl=#81810100 touchable region=SkRegion((0,15,10,24)) Display: mDisplayId=0 cur=1080x2400",
    ]
    parsed_count = 0
    for _ in range(4000):
        text = list(rng.choice(valid_lines))
        text[rng.integers(len(text))] = rng.choice([*"()=,.-x9 \n", "", "9" * 5000])
        line = logs.parse_log_line(text := "".join(text))
        parsed_count += (
            len(logs.DispatcherLogParser().parse_line(line.text))
            if line
            else len(logs.parse_recent_queue(text))
        )
        logs.TestRunnerLogParser(Owner()).parse_line(0, text)
        privacy.parse_window_layout(text)
        for tag in ("AndroidRuntime", "ActivityManager", "libc"):
            CrashLogParser().parse_line(logs.LogLine(0, tag, text))
    assert parsed_count > 1000


@pytest.mark.parametrize("is_set_by_command", [False, True])
def test_a_secret_on_the_screen_is_covered_before_it_is_stored(
    cli_runner, connect_device, is_set_by_command
):
    connect_device(34)
    if not is_set_by_command:
        cli_runner.env["API_TOKEN"] = TOKEN
    run = record_steps(
        cli_runner,
        "set color white",
        1.0,
        f"$API_TOKEN={TOKEN} testcam mark sign-in",
        f"draw {TOKEN},100,600,0,40 blue,0,1200,1080,200",
        1.0,
        flags=["--keep-take"],
    )
    (raw_recording,) = RunDirectory(run.directory).list_raw_recordings()
    assert bool(read_stored_records(run, VideoPacket)) == is_set_by_command
    for frames in (read_stored_frames(raw_recording).values(), [run.open_video().get_last_frame()]):
        counts = [count_text_pixels(frame) for frame in frames]
        assert max(secret_count for secret_count, _ in counts) == 0 and counts[-1][1] > 1000
    assert list(run.warnings) == ["input-unobserved"]
