"""Implements the `api-level` and `system-image` inputs: creates the device that `--avd` boots."""

import os
import re
from pathlib import Path

from testcam.action import container
from testcam.action.inputs import RunInputs
from testcam.action.programs import run_tool
from testcam.errors import InvalidOptionError, NoScreenError
from testcam.session.screens.emulator import NO_ANIMATIONS_CONFIG_LINE, get_config_path

KVM_RULE = Path("/run/udev/rules.d/99-testcam-kvm.rules")
#: From this API level on, the SDK's package names include a minor version even if it is 0.
_FIRST_LEVEL_WITH_MINOR_ZERO = 37
_PACKAGE_PATTERN = re.compile(r"system-images;android-([\w.-]+);[\w-]+;[\w-]+", re.ASCII)
#: Answers to sdkmanager's license prompts.
_ACCEPT_LICENSES = "y\n" * 20


def create_avd(inputs: RunInputs) -> str:
    """Install the system image that `inputs` names, create a virtual device, and return its name."""
    package = resolve_system_image(inputs.api_level, inputs.system_image)
    if "ANDROID_HOME" not in os.environ:
        raise NoScreenError("api-level needs the Android SDK, and ANDROID_HOME is not set")
    _ensure_kvm_access()
    sdk_directory = Path(os.environ["ANDROID_HOME"])
    # GitHub's runner images do not have adb on the PATH.
    adb_directory = str(sdk_directory / "platform-tools")
    os.environ["PATH"] = os.pathsep.join((adb_directory, *os.get_exec_path()))
    # Unless this variable names an existing directory, avdmanager and the emulator may disagree.
    os.environ.setdefault("ANDROID_AVD_HOME", str(inputs.step_directory.parent / "avd"))
    os.makedirs(os.environ["ANDROID_AVD_HOME"], exist_ok=True)
    tools_directory = sdk_directory / "cmdline-tools" / "latest" / "bin"
    name = "testcam-" + package.split(";")[1].removeprefix("android-")
    packages = ["emulator", "platform-tools", package]
    run_tool(tools_directory / "sdkmanager", "--install", *packages, stdin_text=_ACCEPT_LICENSES)
    avd_flags = ["--force", "--name", name, "--package", package, "--device", "pixel_5"]
    run_tool(tools_directory / "avdmanager", "create", "avd", *avd_flags, stdin_text="no\n")
    with get_config_path(name).open("a") as config_file:
        config_file.write(f"\n{NO_ANIMATIONS_CONFIG_LINE}\n")
    return name


def resolve_system_image(api_level: str, image: str) -> str:
    """Return the SDK package for `api_level` and `image`, which is a kind or a full package name.

    An empty `image` selects the `default` kind, which is debuggable and so reports touch events.
    """
    if _PACKAGE_PATTERN.fullmatch(image):
        return image
    if not re.fullmatch(r"[\w-]*", image, re.ASCII):
        raise InvalidOptionError(
            f"system-image: cannot use {image[:80]!r}: expected a kind such as google_apis, "
            "or a full package name such as system-images;android-35;google_apis;x86_64"
        )
    match = re.fullmatch(r"(?:android-)?(\d{1,3})(\.\d{1,2})?(-ext\d{1,3})?", api_level, re.ASCII)
    if not match:
        raise InvalidOptionError(
            f"api-level: cannot use {api_level[:80]!r}: expected a number such as 35"
        )
    major, minor, extension = match.groups("")
    # YAML converts an unquoted 37.0 to 37.
    if minor in ("", ".0"):
        minor = ".0" if int(major) >= _FIRST_LEVEL_WITH_MINOR_ZERO else ""
    return f"system-images;android-{major}{minor}{extension};{image or 'default'};x86_64"


def _ensure_kvm_access() -> None:
    """Give only the current user access to /dev/kvm.

    This needs a udev rule, because udev resets the device's owner at its next event.
    """
    if not container.KVM.exists() or os.access(container.KVM, os.W_OK):
        return
    # Newer releases of udev accept OWNER= only for system users.
    rule = f'KERNEL=="kvm", RUN+="/bin/chown {os.geteuid()} {container.KVM}"\n'
    run_tool("sudo", "-n", "mkdir", "-p", KVM_RULE.parent)
    run_tool("sudo", "-n", "tee", KVM_RULE, stdin_text=rule)
    run_tool("sudo", "-n", "udevadm", "control", "--reload")
    run_tool("sudo", "-n", "udevadm", "trigger", "--settle", "--name-match=kvm")
