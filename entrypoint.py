"""The entry point of the action and of the Docker image.

`entrypoint.py action install` installs testcam. `entrypoint.py action run` runs the script, and
records it if the installation succeeded. Any other arguments are passed to testcam, which runs as
the owner of the working directory.

This file runs before testcam is installed, so it needs only Python 3.9 and its standard library.
"""

from __future__ import annotations

import ctypes
import glob
import itertools
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, fields
from importlib.util import find_spec
from pathlib import Path

ACTION_DIRECTORY = Path(__file__).resolve().parent
SOURCE_DIRECTORY = ACTION_DIRECTORY / "src"
REQUIREMENTS_DIRECTORY = ACTION_DIRECTORY / "requirements"
INPUT_PREFIX = "TESTCAM_INPUT_"
OPTION_PREFIX = "TESTCAM_OPTION_"
APT_PACKAGES_BY_PROGRAM = {
    "Xvfb": "xvfb",
    "openbox": "openbox",
    "dbus-daemon": "dbus",
    "adb": "adb",
}
KVM = Path("/dev/kvm")
#: Every pinned package has wheels for this version. uv downloads it if it is not installed.
FALLBACK_PYTHON_VERSION = "3.13"
#: The job's pip and uv settings, which must not apply to testcam's environment. Settings for
#: reaching the package index are not listed, and do apply.
IGNORED_INSTALLER_VARIABLES = (
    "PIP_CONSTRAINT",
    "PIP_PREFIX",
    "PIP_NO_BINARY",
    "UV_CONSTRAINT",
    "UV_MANAGED_PYTHON",
    "UV_NO_BINARY",
    "UV_OVERRIDE",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "UV_VENV_SEED",
)
COMMAND_ERRORS = (OSError, subprocess.SubprocessError)
COMMAND_TIMEOUT_S = 900
PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Shell:
    """How GitHub's runner runs a script for one value of a step's `shell`."""

    #: `{0}` stands for the script's path.
    arguments: str = ""
    file_suffix: str = ""
    #: `{}` stands for the script's text.
    script_template: str = "{}"


POWERSHELL = Shell(
    """-command ". '{0}'" """,
    ".ps1",
    "$ErrorActionPreference = 'stop'\n{}\nif (Test-Path variable:LASTEXITCODE) {{ exit $LASTEXITCODE }}",
)
SHELLS = {
    "bash": Shell("--noprofile --norc -eo pipefail {0}", ".sh"),
    "sh": Shell("-e {0}", ".sh"),
    "python": Shell("{0}", ".py"),
    "pwsh": POWERSHELL,
    "powershell": POWERSHELL,
    "cmd": Shell("/D /E:ON /V:OFF /C CALL {0}", ".cmd", "@echo off\r\n{}"),
}


@dataclass(frozen=True)
class BootstrapInputs:
    """The inputs that this file needs. `testcam.action.inputs` parses the others."""

    run: str
    shell: str
    image: str
    api_level: str
    system_image: str
    target: str
    window_manager: str
    #: Which of the three actions is running: "run", "setup" or "publish".
    purpose: str
    #: The outputs of the install step. `python` is empty if testcam was not installed.
    python: str
    step_directory: str

    @classmethod
    def from_environment(cls) -> BootstrapInputs:
        names = [field.name.upper() for field in fields(cls)]
        env = os.environ
        return cls(
            *(env.get(INPUT_PREFIX + name) or env.get(OPTION_PREFIX + name, "") for name in names)
        )

    @property
    def uses_android(self) -> bool:
        needs_emulator = bool((self.api_level + self.system_image).strip())
        return needs_emulator or self.target.strip().lower() == "android"


def emit_annotation(level: str, message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=testcam::{escaped}", flush=True)


def append_to_runner_file(variable: str, line: str) -> None:
    """Append `line` to the file that the environment variable `variable` names."""
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(line + "\n")


def run_quietly(*command: object, cwd: Path = ACTION_DIRECTORY) -> None:
    """Run `command` without output. If it fails, raise `OSError` with the end of its stderr."""
    arguments = [str(argument) for argument in command]
    process = subprocess.run(
        arguments,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        cwd=cwd,
        timeout=COMMAND_TIMEOUT_S,
    )
    if process.returncode:
        raise OSError(f"{shlex.join(arguments[:4])} failed: {process.stderr.strip()[-500:]}")


def run_install_step() -> None:
    """Install testcam, once for each job, and set the outputs `step-directory` and `python`."""
    inputs = BootstrapInputs.from_environment()
    install_directory = Path(os.environ["RUNNER_TEMP"], "testcam")
    step_directory = create_step_directory(install_directory)
    append_to_runner_file("GITHUB_OUTPUT", f"step-directory={step_directory}")
    has_screen = sys.platform == "linux" or inputs.uses_android or inputs.target.strip()
    if sys.platform == "win32" or (inputs.purpose == "run" and not has_screen):
        return
    apt_thread = threading.Thread(target=install_programs, args=(list_required_programs(inputs),))
    apt_thread.start()
    try:
        if not (install_directory / "bin" / "testcam").exists():
            install_testcam(install_directory)
        python = install_directory / "venv" / "bin" / "python"
        append_to_runner_file("GITHUB_OUTPUT", f"python={python}")
        if inputs.purpose == "setup":
            append_to_runner_file("GITHUB_PATH", str(install_directory / "bin"))
    except COMMAND_ERRORS as error:
        emit_annotation("warning", f"Could not install testcam: {error}")
    apt_thread.join()


def create_step_directory(install_directory: Path) -> Path:
    """Create `step-N` in `install_directory`, where N counts the job's uses of the action."""
    install_directory.mkdir(exist_ok=True)
    candidates = (install_directory / f"step-{number}" for number in itertools.count(1))
    step_directory = next(path for path in candidates if not path.exists())
    step_directory.mkdir()
    return step_directory


def list_required_programs(inputs: BootstrapInputs) -> list[str]:
    if sys.platform != "linux" or inputs.purpose == "publish" or inputs.image.strip():
        return []
    if inputs.uses_android:
        return [] if "ANDROID_HOME" in os.environ else ["adb"]
    if inputs.window_manager.strip().lower() in ("true", "yes", "on", "1"):
        return ["Xvfb", "openbox", "dbus-daemon"]
    return ["Xvfb"]


def install_programs(programs: list[str]) -> None:
    """Install the missing `programs` with apt.

    A failure is only a warning, because recording a headless browser needs none of them.
    """
    packages = [APT_PACKAGES_BY_PROGRAM[name] for name in programs if not shutil.which(name)]
    if not packages:
        return
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-oDPkg::Lock::Timeout=60"]
    if os.geteuid() != 0:
        apt = ["sudo", "-n", *apt]
    try:
        run_quietly(*apt, "update")
        run_quietly(*apt, "install", "-y", "--no-install-recommends", *packages)
    except COMMAND_ERRORS as error:
        emit_annotation("warning", f"Could not install {', '.join(packages)}: {error}")


def install_testcam(install_directory: Path) -> None:
    """Create `venv` from the hashed requirements, and `bin/testcam`, in `install_directory`."""
    for name in IGNORED_INSTALLER_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(PIP_USER="0", PIP_REQUIRE_VIRTUALENV="0", UV_NO_CONFIG="1")
    # A container's user may have no writable home directory.
    os.environ["UV_CACHE_DIR"] = str(install_directory / "cache")
    os.environ["UV_PYTHON_INSTALL_DIR"] = str(install_directory / "python")
    install_flags = ["--only-binary=:all:", "--require-hashes", "--no-deps"]
    uv_directory, venv = install_directory / "uv", install_directory / "venv"
    run_quietly(
        *prepare_pip_command(install_directory),
        "install",
        *install_flags,
        *("--no-cache-dir", "--no-compile", "--upgrade", "--target", uv_directory),
        *("-r", REQUIREMENTS_DIRECTORY / "installer.txt"),
    )
    uv, python = uv_directory / "bin" / "uv", venv / "bin" / "python"
    requirements = REQUIREMENTS_DIRECTORY / "runtime.txt"
    errors = []
    for base_python in iter_python_candidates():
        try:
            run_quietly(uv, "venv", "--no-project", "--clear", "--python", base_python, venv)
            run_quietly(uv, "pip", "install", "-p", python, *install_flags, "-r", requirements)
            break
        except OSError as error:
            errors.append(f"With Python {base_python}: {error}")
    else:
        raise OSError("\n".join(errors))
    (site_packages,) = venv.glob("lib/python*/site-packages")
    (site_packages / "testcam.pth").write_text(str(SOURCE_DIRECTORY))
    launcher = install_directory / "bin" / "testcam"
    launcher.parent.mkdir(exist_ok=True)
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} -I -m testcam "$@"\n')
    launcher.chmod(0o755)


def iter_python_candidates() -> Iterator[str]:
    """Yield the interpreters to try: the job's may be too old, or too new to have every wheel."""
    paths = [sys.executable] if sys.version_info >= (3, 11) else []
    paths += glob.glob("/usr/bin/python3.1[1-9]")
    tool_cache = os.environ.get("RUNNER_TOOL_CACHE")
    paths += glob.glob(f"{tool_cache}/Python/{FALLBACK_PYTHON_VERSION}.*/*/bin/python")[:1]
    yield from {os.path.realpath(path): path for path in paths}.values()
    yield FALLBACK_PYTHON_VERSION


def prepare_pip_command(install_directory: Path) -> list[object]:
    """Return a command that runs pip, which knows the job's package index, proxy and certificates.

    If pip is not installed, it is run from a wheel: the standard library's, or else Debian's.
    """
    if find_spec("pip"):
        return [sys.executable, "-I", "-m", "pip"]
    directories = [
        Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"),
        Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or "/usr/share/python-wheels"),
    ]
    wheels = (wheel for directory in directories for wheel in directory.glob("pip-*.whl"))
    wheel = next(wheels, None) or download_debian_pip_wheel(install_directory / "apt")
    return [sys.executable, "-I", wheel / "pip"]


def download_debian_pip_wheel(directory: Path) -> Path:
    """Extract the package that has pip's wheel on Debian and Ubuntu, and return the wheel's path.

    apt verifies the package's hash, and needs no root access when its state is in `directory`.
    """
    (directory / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={directory}/lists", f"-oDir::Cache={directory}"]
    run_quietly(*apt, "update")
    run_quietly(*apt, "download", "python3-pip-whl", cwd=directory)
    run_quietly("dpkg-deb", "--extract", max(directory.glob("*.deb")), directory)
    return max(directory.glob("usr/share/python-wheels/pip-*.whl"))


def run_script_step() -> int:
    """Run the `run` input, recorded if possible. Return its exit code, and output `exit-code`."""
    inputs, env = BootstrapInputs.from_environment(), get_job_environment()
    step_directory = Path(inputs.step_directory)
    try:
        command = write_script(inputs, step_directory)
    except ValueError as error:
        emit_annotation("error", str(error))
        return 2
    if inputs.python:
        command = [inputs.python, "-I", "-m", "testcam.action", "run", *command]
    elif inputs.image.strip():
        # The image has its own testcam, so the failed installation does not prevent recording.
        command = [sys.executable, "-I", __file__, "action", "run-from-source", *command]
    else:
        command, env = prepare_unrecorded_run(command, env, step_directory)
    # If the runner's signals cannot reach this process, the `prepare-upload` step sends them.
    (step_directory / "pid").write_text(str(os.getpid()))
    exit_code = run_supervised(command, env)
    append_to_runner_file("GITHUB_OUTPUT", f"exit-code={exit_code}")
    return exit_code


def run_from_source() -> None:
    """Run the `run` step of `testcam.action` from the action's checkout, without dependencies."""
    sys.path.insert(0, str(SOURCE_DIRECTORY))
    from testcam.action.__main__ import main

    main("run", *sys.argv[3:])


def get_job_environment() -> dict[str, str]:
    """Return the environment without the locale that Python may have set at startup."""
    sys.path.insert(0, str(SOURCE_DIRECTORY))
    from testcam.interpreter import restore_locale

    restore_locale()
    return dict(os.environ)


def write_script(inputs: BootstrapInputs, step_directory: Path) -> list[str]:
    """Write the `run` input to a file in `step_directory`, and return the command that runs it."""
    if not inputs.run.strip():
        raise ValueError("The `run` input is empty.")
    program, _, arguments = (inputs.shell.strip() or "bash").partition(" ")
    shell = SHELLS.get(program.lower(), Shell())
    arguments = arguments or shell.arguments
    if "{0}" not in arguments:
        raise ValueError(
            f"shell: cannot use {inputs.shell!r}: expected {', '.join(SHELLS)}, "
            "or a command with {0} for the script's file."
        )
    file = step_directory / f"script{shell.file_suffix}"
    file.write_bytes(shell.script_template.format(inputs.run).encode())
    path = str(file) if shell.file_suffix == ".cmd" else file.as_posix()
    try:
        return [program, *(argument.replace("{0}", path) for argument in shlex.split(arguments))]
    except ValueError as error:
        raise ValueError(f"shell: cannot use {inputs.shell!r}: {error}.") from None


def prepare_unrecorded_run(
    command: list[str], env: dict[str, str], step_directory: Path
) -> tuple[list[str], dict[str, str]]:
    """Return `command` and `env`, adapted to run without testcam, under xvfb-run if available."""
    print("testcam: nothing is recorded on this runner", file=sys.stderr, flush=True)
    prefixes = (INPUT_PREFIX, OPTION_PREFIX)
    env = {name: value for name, value in env.items() if not name.startswith(prefixes)}
    # The script may call `testcam mark`, so it gets a `testcam` that does nothing.
    stub_directory = step_directory / "bin"
    stub_directory.mkdir()
    for name, content in (("testcam", b"#!/bin/sh\n"), ("testcam.cmd", b"@exit /b 0\r\n")):
        (stub_directory / name).write_bytes(content)
        (stub_directory / name).chmod(0o755)
    env["PATH"] = os.pathsep.join((str(stub_directory), *os.get_exec_path()))
    wrapper = ["xvfb-run", "-a"] if shutil.which("xvfb-run") and shutil.which("xauth") else []
    # Without a full path, Windows would find its own bash.exe, which starts WSL.
    return [*wrapper, shutil.which(command[0]) or command[0], *command[1:]], env


def run_supervised(command: list[str], env: dict[str, str]) -> int:
    """Run `command`, and return its exit code as a shell reports it.

    The runner signals only this process, and finally kills it. So signals are forwarded, and on
    Linux the child is killed when this process dies.
    """

    def set_parent_death_signal() -> None:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    preexec_fn = set_parent_death_signal if sys.platform == "linux" else None
    child = subprocess.Popen(command, env=env, preexec_fn=preexec_fn)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda received, _: child.send_signal(received))
    return_code = child.wait()
    return 128 - return_code if return_code < 0 else return_code


def switch_to_directory_owner() -> None:
    """If root, become the working directory's owner. Ensure that the user has a home and a name."""
    import pwd

    owner = os.stat(".")
    if os.geteuid() == 0 and owner.st_uid != 0:
        os.setgroups([KVM.stat().st_gid] if KVM.exists() else [])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)
    if not os.access(os.environ.get("HOME", ""), os.W_OK):
        os.environ["HOME"] = tempfile.mkdtemp(prefix="home-")
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        # D-Bus, ssh and other programs fail for a user who has no passwd entry.
        passwd_file = Path(tempfile.mkdtemp(), "passwd")
        entry = f"tester:x:{os.getuid()}:{os.getgid()}::{os.environ['HOME']}:/bin/sh\n"
        passwd_file.write_text(Path("/etc/passwd").read_text() + entry)
        os.environ.update(
            LD_PRELOAD="libnss_wrapper.so",
            NSS_WRAPPER_PASSWD=str(passwd_file),
            NSS_WRAPPER_GROUP="/etc/group",
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["action"]:
        steps = {
            "install": run_install_step,
            "run": run_script_step,
            "run-from-source": run_from_source,
        }
        try:
            sys.exit(steps[sys.argv[2]]())
        except COMMAND_ERRORS as error:
            emit_annotation("warning", str(error))
            sys.exit(125)
    switch_to_directory_owner()
    os.execv(sys.executable, [sys.executable, "-I", "-m", "testcam", *sys.argv[1:]])
