"""Tests the `api-level` input with stubs of the SDK's tools, sudo and udevadm."""

import os
import subprocess

import pytest

from testcam.action import container, emulator
from testcam.action.inputs import RunInputs
from testcam.errors import NoScreenError
from testcam.session.screens.emulator import Emulator


@pytest.fixture
def write_stub(tmp_path):
    """A function that writes a script at `path`, which logs its arguments and then runs `body`."""

    def write_stub(path, body=""):
        (file := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'#!/bin/sh\necho {file.name} "$@" >> {tmp_path}/calls\n{body}\n')
        file.chmod(0o755)

    return write_stub


@pytest.fixture
def create_avd(tmp_path, monkeypatch, write_stub):
    monkeypatch.setattr(container, "KVM", tmp_path / "kvm")
    monkeypatch.setattr(emulator, "KVM_RULE", tmp_path / "rules.d/kvm.rules")
    write_stub("sdk/cmdline-tools/latest/bin/sdkmanager", 'read -r licence; [ "$licence" = y ]')
    write_stub("sdk/cmdline-tools/latest/bin/avdmanager", 'mkdir "$ANDROID_AVD_HOME/$5.avd"')
    write_stub("sdk/platform-tools/adb", "echo 1")
    write_stub("sdk/emulator/emulator")
    write_stub("bin/adb", "exit 99")
    write_stub("bin/udevadm")
    write_stub("bin/sudo", 'shift; exec "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.defpath}")
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path / "sdk"))
    monkeypatch.setenv("ANDROID_AVD_HOME", str(tmp_path / ".android/avd"))
    return lambda: emulator.create_avd(RunInputs(tmp_path / "step", "true", "", "35", "", (), ""))


def read_calls(directory):
    return (directory / "calls").read_text().splitlines()


def test_a_device_is_created_and_the_script_gets_the_sdks_adb(create_avd, tmp_path):
    assert create_avd() == "testcam-35"
    subprocess.run(["adb", "devices"], check=True)
    image = "system-images;android-35;default;x86_64"
    assert read_calls(tmp_path) == [
        f"sdkmanager --install emulator platform-tools {image}",
        f"avdmanager create avd --force --name testcam-35 --package {image} --device pixel_5",
        "adb devices",
    ]


@pytest.mark.parametrize(
    ("is_created_by_action", "expected_setting_count"), [(True, 3), (False, 0)]
)
def test_animations_are_off_only_on_the_actions_device(
    create_avd, tmp_path, is_created_by_action, expected_setting_count
):
    avd = create_avd() if is_created_by_action else "mine"
    Emulator(avd, tmp_path / "log", subprocess.Popen).wait_for_boot(lambda: False)
    assert "".join(read_calls(tmp_path)).count("_scale 0") == expected_setting_count


def test_a_udev_rule_gives_this_user_access_to_kvm(create_avd, tmp_path, monkeypatch):
    container.KVM.touch()
    monkeypatch.setattr(os, "access", lambda *_: False)
    monkeypatch.setattr(os, "geteuid", lambda: 1001)
    create_avd()
    assert (
        emulator.KVM_RULE.read_text() == f'KERNEL=="kvm", RUN+="/bin/chown 1001 {container.KVM}"\n'
    )
    assert [call for call in read_calls(tmp_path) if call.startswith("sudo -n udevadm")] == [
        "sudo -n udevadm control --reload",
        "sudo -n udevadm trigger --settle --name-match=kvm",
    ]


def test_an_sdkmanager_failure_includes_its_output(create_avd, write_stub):
    write_stub("sdk/cmdline-tools/latest/bin/sdkmanager", "echo Failed to find package >&2; exit 1")
    with pytest.raises(NoScreenError, match="Failed to find package"):
        create_avd()
