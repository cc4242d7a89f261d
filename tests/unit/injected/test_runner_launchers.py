"""The launchers that restore the Python and RSpec hooks."""

import json
import os
import subprocess
import sys

import pytest

from testcam.injected.environment import build_hook_environment
from testcam.injected.runner_launchers import add_runner_launchers

PRINT_VARIABLES = """-c 'import json, os; print(json.dumps(dict(os.environ)))'"""


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    search_path = f"{os.path.dirname(sys.executable)}:{os.defpath}"
    return {"PATH": search_path} | build_hook_environment({}, should_hook_all_node_processes=True)


def run_shell(line, env, tmp_path):
    command = ["sh", "-c", line]
    env = add_runner_launchers(command, env, tmp_path / "the 'launchers' *")
    return subprocess.check_output(command, env=env, text=True)


@pytest.mark.parametrize(
    ("prefix", "user_value"),
    [("PYTHONPATH='a b:c'", ":a b:c"), ("export PYTHONPATH=.;", ":."), ("env PYTHONPATH=", "")],
)
def test_python_gets_the_hook_before_the_users_value(env, tmp_path, prefix, user_value):
    actual = json.loads(run_shell(f"{prefix} python {PRINT_VARIABLES}", env, tmp_path))
    assert (actual["PYTHONPATH"], actual["PATH"]) == (env["PYTHONPATH"] + user_value, env["PATH"])


def test_rspec_gets_the_hook_before_the_users_options(env, tmp_path):
    (tmp_path / "rspec").write_text('#!/bin/sh\necho "$SPEC_OPTS"')
    (tmp_path / "rspec").chmod(0o755)
    env["PATH"] = f"{tmp_path}:{env['PATH']}"
    output = run_shell("SPEC_OPTS='-f d' rspec", env, tmp_path)
    assert output == f"{env['SPEC_OPTS']} -f d\n"


def test_a_value_that_is_set_inside_a_test_is_unchanged(env, tmp_path):
    output = run_shell(f"TESTCAM_IN_TEST=1 PYTHONPATH=a python {PRINT_VARIABLES}", env, tmp_path)
    assert json.loads(output)["PYTHONPATH"] == "a"


def test_a_program_that_is_not_installed_gets_no_launcher(env, tmp_path):
    assert run_shell("PYTHONPATH=a; command -v hatch || echo none", env, tmp_path) == "none\n"


@pytest.mark.parametrize(
    ("makefile", "needs_launchers"),
    [
        ("test:\n\tpytest", False),
        ("test:\n\tPYTHONPATH=src:$$PYTHONPATH pytest", False),
        ("export PYTHONPATH := src:$(PYTHONPATH)", False),
        ("export PYTHONPATH := src", True),
        ("test:\n\tPYTHONPATH=src pytest", True),
    ],
)
def test_path_changes_only_if_a_script_replaces_the_variable(
    env, tmp_path, makefile, needs_launchers
):
    (tmp_path / "Makefile").write_text(makefile)
    assert (add_runner_launchers(["make"], env, tmp_path / "bin") != env) == needs_launchers
    assert add_runner_launchers(["pytest"], env, tmp_path / "other") == env
