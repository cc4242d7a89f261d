"""Installs testcam outside the checkout, and runs it as a user who is not root."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import ROOT, RunResult, build_environment

UV = str(Path(sys.executable).with_name("uv"))
AS_NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
SUITE_SOURCE = """
import runpy
def test_card():
    runpy.run_module("testcam.capture.x11.trial_window", run_name="__main__")
    assert False, "on purpose"
"""


def list_pythons():
    """List the interpreters outside any virtual environment, oldest first."""
    paths = [*glob.glob("/usr/bin/python3.1[1-9]"), *glob.glob(f"{ROOT}/.tools/bin/python3.1[1-9]")]
    return sorted(paths, key=os.path.basename)


@pytest.fixture
def directory():
    with tempfile.TemporaryDirectory() as temporary:
        os.chmod(temporary, 0o777)
        yield Path(temporary)


@pytest.mark.parametrize(("source_kind", "python_index"), [("wheel", 0), ("git", -1)])
def test_an_installed_copy_records_with_its_hooks_templates_and_fonts(
    directory, source_kind, python_index
):
    def run_command(*command, **options):
        return subprocess.run(
            command, check=True, capture_output=True, text=True, **{"cwd": directory} | options
        )

    python = list_pythons()[python_index]
    if subprocess.run([shutil.which("test"), "-x", python], cwd="/", **AS_NOBODY).returncode:
        pytest.skip(f"other users cannot run {python}")
    source = directory / "source"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if source_kind == "wheel":
        run_command(
            UV,
            "build",
            "--wheel",
            "--no-build-isolation",
            "--python",
            sys.executable,
            "-o",
            "dist",
            source,
        )
        (package,) = directory.glob("dist/*.whl")
    else:
        for arguments in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test"],
        ):
            run_command("git", *arguments, cwd=source)
        package = f"git+file://{source}"
    run_command(UV, "venv", "--python", python, "env")
    run_command(
        UV,
        "pip",
        "install",
        "--link-mode=copy",
        "--python",
        "env",
        "-c",
        ROOT / "requirements/dev.txt",
        package,
        "pytest",
    )
    shutil.rmtree(source)
    (directory / "test_card.py").write_text(SUITE_SOURCE)
    env = build_environment(PYTHONPATH="", HOME=str(directory), PATH="/usr/bin:/bin")
    process = subprocess.run(
        ["env/bin/testcam", "run", "env/bin/pytest"],
        cwd=directory,
        env=env,
        capture_output=True,
        text=True,
        **AS_NOBODY,
    )
    run = RunResult(next(directory.glob("testcam-recordings/pytest-*")), stderr=process.stderr)
    chapter = run.find_chapter("test_card")
    assert "clip" in chapter, process.stdout + process.stderr
    assert (
        process.returncode == 1
        and run.open_video(chapter["clip"]).get_color_names(100, 150)[-1] == "white"
    )
    assert "on purpose" in (run.directory / "report.html").read_text()
