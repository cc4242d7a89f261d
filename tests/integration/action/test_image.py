"""Builds the Docker image with podman, and runs it. podman reads `CONTAINERS_CONF` if it is set."""

import os
import shutil
import subprocess
import sys

import pytest
from drawn_text import ORDINARY_COLOR, SECRET_COLOR, TOKEN, count_text_pixels, draw_screen
from support import ROOT, RunResult, build_environment

pytestmark = pytest.mark.xdist_group("image")
IMAGE = "localhost/testcam-under-test"
DRAW_RED_SOURCE = """
import time
from Xlib import display
d = display.Display(); s = d.screen()
s.root.create_window(0, 0, 400, 300, 0, s.root_depth, background_pixel=0xff0000, override_redirect=True).map()
d.sync(); time.sleep(1)
"""
SHOW_IMAGE_SOURCE = """
import time
from PIL import Image
from Xlib import display
d = display.Display(); s = d.screen(); image = Image.open("screen.png")
window = s.root.create_window(0, 0, *image.size, 0, s.root_depth, override_redirect=True)
window.map(); window.put_pil_image(window.create_gc(), 0, 0, image)
d.sync(); time.sleep(1)
"""
GLX_CHECK_SOURCE = """
import ctypes as c
x, gl, p = c.CDLL("libX11.so.6"), c.CDLL("libGL.so.1"), c.c_void_p
x.XOpenDisplay.restype = gl.glXChooseVisual.restype = gl.glXCreateContext.restype = p
gl.glGetString.restype = c.c_char_p
display = p(x.XOpenDisplay(None))
visual = p(gl.glXChooseVisual(display, 0, (c.c_int * 2)(4, 0)))
root = c.c_ulong(x.XDefaultRootWindow(display))
assert gl.glXMakeCurrent(display, root, p(gl.glXCreateContext(display, visual, None, 1)))
gl.glClearColor(*map(c.c_float, (1, 0, 0, 1))); gl.glClear(0x4000)
gl.glReadPixels(0, 0, 1, 1, 0x1907, 0x1401, pixel := (c.c_ubyte * 4)())
print(gl.glGetString(0x1F01).split()[0].decode(), *pixel[:3])
"""
DRAW_COMMAND = "/opt/testcam/bin/python draw.py"


@pytest.fixture(scope="module")
def env():
    """Build the image, and return the environment in which podman can run it."""
    if os.geteuid():
        pytest.skip("these tests change file owners, which needs root")
    env = build_environment()
    if not shutil.which("podman"):
        pytest.skip("podman is not installed")
    base_image = (ROOT / "Dockerfile").read_text().split()[1]
    probe = subprocess.run(
        ["podman", "run", "--rm", base_image, "true"], env=env, capture_output=True, text=True
    )
    if probe.returncode:
        pytest.skip(f"podman cannot run {base_image}: {probe.stderr.strip()[-200:]}")
    subprocess.run(
        ["podman", "build", "--quiet", "--layers", "--pull=missing", "--tag", IMAGE, ROOT],
        env=env,
        check=True,
    )
    return env


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/draw.py").write_text(DRAW_RED_SOURCE)
    os.chown(tmp_path / "project", 4321, 4321)
    return tmp_path / "project"


@pytest.mark.parametrize("user_flags", [[], ["--user", "4321:4321"]], ids=["root", "nameless"])
def test_the_image_records_as_any_user_and_the_directorys_owner_owns_the_files(
    env, project, user_flags
):
    podman_command = [
        "podman",
        "run",
        "--rm",
        "--passwd=false",
        *user_flags,
        "-v",
        f"{project}:/src",
        "-w",
        "/src",
        IMAGE,
    ]
    script = f"{DRAW_COMMAND}; which adb; which gcc pip cc; exit 4"
    process = subprocess.run(
        [*podman_command, "run", "--window-manager", "--", "sh", "-c", script],
        env=env,
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stdout) == (4, "/usr/bin/adb\n"), process.stderr
    run = RunResult(next(project.glob("testcam-recordings/sh-*")))
    assert run.open_video().get_color_names()[-1] == "red"
    assert {path.stat().st_uid for path in project.glob("testcam-recordings/**/*")} == {4321}


def test_the_image_is_at_most_600_mb_and_opengl_and_apt_work(env):
    def run_podman(*arguments):
        return subprocess.run(
            ["podman", *arguments], env=env, capture_output=True, text=True, check=True
        ).stdout

    assert int(run_podman("image", "inspect", "--format={{.Size}}", IMAGE)) <= 600_000_000
    script = 'apt-get -qq check && python3 -c "$0"'
    assert (
        run_podman(
            "run", "--rm", "-w", "/tmp", IMAGE, "run", "--", "sh", "-c", script, GLX_CHECK_SOURCE
        )
        == "llvmpipe 255 0 0\n"
    )


def test_ocr_in_the_image_covers_a_token_and_no_other_text(env, project):
    screen = draw_screen(
        ((20, 30), "Your new access key", ORDINARY_COLOR), ((20, 90), TOKEN, SECRET_COLOR)
    )
    assert count_text_pixels(screen)[0] > 300
    screen.save(project / "screen.png")
    (project / "draw.py").write_text(SHOW_IMAGE_SOURCE)
    command = ["podman", "run", "--rm", f"--env=API_TOKEN={TOKEN}", f"--volume={project}:/src"]
    command += ["--workdir=/src", IMAGE, "run", "--screen=640x480", "--", *DRAW_COMMAND.split()]
    subprocess.run(command, env=env, check=True)
    run = RunResult(next(project.glob("testcam-recordings/*/")))
    assert run.warnings == {}
    counts = [count_text_pixels(pixels) for _, pixels in run.open_video().iter_frames()]
    secret_counts, ordinary_counts = zip(*counts, strict=True)
    assert max(secret_counts) == 0 and max(ordinary_counts) > 300


def test_the_action_installs_with_no_pip_no_root_and_no_home(env, tmp_path):
    """The image has Debian's Python with neither pip nor ensurepip, like Playwright's image."""
    tmp_path.chmod(0o777)
    script = """
        ! python3 -m pip && ! python3 -m ensurepip --version && ! ls /usr/share/python-wheels &&
        python3 -I /action/entrypoint.py action install && /temp/testcam/bin/testcam --version
    """
    mounted_names = ["entrypoint.py", "requirements", "src"]
    command = ["podman", "run", "--rm", "--user=1001", "--passwd=false", "--entrypoint=sh"]
    command += [f"--volume={ROOT / name}:/action/{name}:ro" for name in mounted_names]
    command += [f"--volume={tmp_path}:/temp", "--env=RUNNER_TEMP=/temp", "--env=HOME=/none"]
    command += ["--env=GITHUB_OUTPUT=/temp/output", IMAGE, "-c", script]
    process = subprocess.run(command, env=env, capture_output=True, text=True)
    assert process.stdout.startswith("testcam, version"), process.stdout + process.stderr


@pytest.mark.parametrize("is_in_workflow", [True, False])
def test_the_action_runs_its_script_in_the_image(env, project, tmp_path, is_in_workflow):
    for directory in ("bin", "step", "project/.github/workflows"):
        (tmp_path / directory).mkdir(parents=True)
    os.chown(tmp_path / "step", 4321, 4321)
    (tmp_path / "bin/docker").symlink_to(shutil.which("podman"))
    variables = "$USERNAME $HOMEPAGE_URL $PATH_PREFIX $LD_SDK_KEY $JAVA_HOME $ACTIONS_RUNTIME_TOKEN"
    script = f'{DRAW_COMMAND}\necho "$GREETING" {variables} $(df --output=size -BG /dev/shm)'
    (project / ".github/workflows/ci.yml").write_text(
        script if is_in_workflow else "run: ${{ secrets.SCRIPT }}"
    )
    step_env = {name: value for name, value in env.items() if name.startswith("CONTAINERS")} | {
        "PATH": f"{tmp_path / 'bin'}:{env['PATH']}",
        "GREETING": "hello",
        **dict(zip(("USERNAME", "HOMEPAGE_URL", "PATH_PREFIX", "LD_SDK_KEY"), "abcd", strict=True)),
        **dict.fromkeys(("JAVA_HOME", "ACTIONS_RUNTIME_TOKEN"), "of-the-host"),
        "GITHUB_WORKSPACE": str(project),
        "GITHUB_OUTPUT": str(tmp_path / "step/output"),
        "TESTCAM_INPUT_STEP_DIRECTORY": str(tmp_path / "step"),
        "TESTCAM_INPUT_RUN": script,
        "TESTCAM_INPUT_IMAGE": IMAGE,
        "TESTCAM_OPTION_SCREEN": "640x480",
    }
    process = subprocess.run(
        [sys._base_executable, "-I", ROOT / "entrypoint.py", "action", "run"],
        cwd=project,
        env=step_env,
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stdout) == (0, "hello a b c d 1G-blocks 2G\n"), (
        process.stderr
    )
    run = RunResult(project / (tmp_path / "step/run-path").read_text())
    assert run.open_video().get_color_names()[-1] == "red"
    assert (
        f"{IMAGE} run --screen=640x480 -- bash --noprofile"
        in (run.directory / "report.html").read_text()
    )
    assert (DRAW_COMMAND in run.manifest["reproduce"]) == is_in_workflow
