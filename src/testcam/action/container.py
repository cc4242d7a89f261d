"""Implements the `image` input: runs the script in a container that has its own testcam."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from testcam.action.inputs import RunInputs
from testcam.action.programs import run_tool

KVM = Path("/dev/kvm")
#: The value of `image` that builds testcam's own Dockerfile, and the tag of the result.
_BUILD_KEYWORD, _BUILT_IMAGE_TAG = "build", "testcam-action"
_ACTION_DIRECTORY = Path(__file__).resolve().parents[3]
#: In the step directory.
_CONTAINER_ID_FILE = "container"
#: Variables that are not passed to the container: they describe the host or hold its credentials.
_HOST_VARIABLE_PATTERN = re.compile(
    r"""
    PATH | HOME | USER | LOGNAME | SHELL | PWD | OLDPWD | TMPDIR | HOSTNAME | DISPLAY | XAUTHORITY
    | LANG | LANGUAGE | LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)
    | LD_(LIBRARY_PATH|PRELOAD) | XDG_\w+_(HOME|DIRS?) | XDG_SESSION_\w+ | SSL_CERT_(FILE|DIR)
    | PYTHON(HOME|PATH|USERBASE) | NODE_PATH | JAVA_HOME(_\d+_\w+)? | CHROME(_BIN|_PATH|WEBDRIVER)
    | ACTIONS_\w+ | INPUT_(ATTACHMENT.)?TOKEN
    """,
    re.VERBOSE,
)


def prepare_container_command(
    inputs: RunInputs, flags: list[str], script_command: list[str]
) -> list[str]:
    """Build the image if requested, and return the `docker run` command that replaces `testcam`.

    `flags` and `script_command` go into TESTCAM_REPRODUCE, the command that the report shows.
    """
    image, workspace = inputs.image, Path(os.environ["GITHUB_WORKSPACE"])
    if image == _BUILD_KEYWORD:
        image = _BUILT_IMAGE_TAG
        run_tool("docker", "build", "--tag", image, _ACTION_DIRECTORY)
    arguments = [*flags, "--", *_substitute_script_text(script_command, inputs, workspace)]
    os.environ["TESTCAM_REPRODUCE"] = _format_reproduce_command(image, arguments, workspace)
    command = [
        "docker",
        "run",
        "--rm",
        "--shm-size=2g",
        "--network=host",
        f"--workdir={Path.cwd()}",
        f"--cidfile={inputs.step_directory / _CONTAINER_ID_FILE}",
    ]
    for path in _list_mounted_directories(workspace, inputs.step_directory):
        command.append(f"--volume={path}:{path}")
    if KVM.exists():
        command.append(f"--device={KVM}")
    command += [
        f"--env={name}" for name in os.environ if not _HOST_VARIABLE_PATTERN.fullmatch(name)
    ]
    return [*command, "--", image]


def remove_container(step_directory: Path) -> None:
    """Remove the step's container. It outlives a killed client, and would keep the run locked."""
    if (id_file := step_directory / _CONTAINER_ID_FILE).exists():
        command = ["docker", "rm", "--force", id_file.read_text().strip()]
        subprocess.run(command, capture_output=True)


def _list_mounted_directories(workspace: Path, step_directory: Path) -> list[Path]:
    """List the host's directories that the container needs, at the same paths."""
    directories = {workspace, step_directory}
    for variable in ("GITHUB_OUTPUT", "GITHUB_EVENT_PATH"):
        if file := os.environ.get(variable):
            directories.add(Path(file).parent)
    for variable in ("ANDROID_HOME", "ANDROID_AVD_HOME"):
        if (directory := os.environ.get(variable)) and os.path.isdir(directory):
            directories.add(Path(directory))
    return sorted(directories)


def _substitute_script_text(
    script_command: list[str], inputs: RunInputs, workspace: Path
) -> list[str]:
    """Return `script_command` with the script's text instead of its temporary file.

    A placeholder is used unless every line of the script appears in a workflow file, because any
    other line may contain an interpolated secret.
    """
    workflow_files = workspace.glob(".github/workflows/*.y*ml")
    workflow_text = "".join(file.read_text(errors="replace") for file in workflow_files)
    is_public = all(line.strip() in workflow_text for line in inputs.script.splitlines())
    *shell_command, last_argument = script_command
    if (
        Path(shell_command[0]).name in ("bash", "sh", "python")
        and Path(last_argument).parent == inputs.step_directory
    ):
        return [*shell_command, "-c", inputs.script if is_public else "YOUR SCRIPT"]
    return [script_command[0], "YOUR SCRIPT"]


def _format_reproduce_command(image: str, run_arguments: list[str], workspace: Path) -> str:
    """Format the shell command that repeats `testcam run` with `run_arguments` in a checkout."""
    working_directory = Path("/src", os.path.relpath(Path.cwd(), workspace))
    arguments = shlex.join(["-w", str(working_directory), image, "run", *run_arguments])
    command = f'docker run --rm --shm-size 2g -v "$PWD:/src" {arguments}'
    if image == _BUILT_IMAGE_TAG:
        return f"docker build -t {image} PATH_TO_TESTCAM\n{command}"
    return command
