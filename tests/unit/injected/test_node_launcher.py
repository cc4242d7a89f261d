"""The `node` launcher: when it is put on PATH, and the environment that it gives Node."""

import json
import os
import shutil
import subprocess

import pytest

from testcam.injected.environment import build_hook_environment
from testcam.injected.node_launcher import add_node_launcher

PRINT_VARIABLES = "-p 'JSON.stringify([process.env.NODE_OPTIONS, process.env.PATH])'"


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hook_variables = build_hook_environment({}, should_hook_all_node_processes=True)
    return {"PATH": os.environ["PATH"]} | hook_variables


def run_shell(line, env):
    command = ["sh", "-c", line]
    return subprocess.check_output(command, env=add_node_launcher(command, env), text=True)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("env NODE_OPTIONS=--a jest", {}),
        ("make test", {"Makefile": "export NODE_OPTIONS = --a"}),
        ("make -C app", {"app/Makefile": "export NODE_OPTIONS = --a"}),
        ("pnpm --recursive test", {}),
        ("node --run test", {"package.json": '{"scripts": {"test": "NODE_OPTIONS=--a jest"}}'}),
        ("./outer", {"outer": "#!/bin/bash\n. ./inner.sh", "inner.sh": "NODE_OPTIONS=--a"}),
        ("sh a.sh", {"a.sh": "set -a; . ./.env.test", ".env.test": "NODE_OPTIONS=--a"}),
    ],
)
def test_the_launcher_is_added_for_a_command_that_may_set_node_options(
    env, tmp_path, command, files
):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    first_entry, other_entries = add_node_launcher(command.split(), env)["PATH"].split(":", 1)
    assert shutil.which("node", path=first_entry) and other_entries == env["PATH"]


def test_path_is_unchanged_unless_the_launcher_is_needed_and_node_is_installed(env, tmp_path):
    (tmp_path / "package.json").write_text('{"scripts": {"test": "sh a.sh"}}')
    (tmp_path / "a.sh").write_text("sh a.sh; cat ./pipe; jest a.js")
    (tmp_path / "a.js").write_text("process.env.NODE_OPTIONS")
    os.mkfifo(tmp_path / "pipe")
    assert add_node_launcher(["npm", "test", "x" * 5000], env) == env
    for changes in ({"PATH": str(tmp_path)}, {"NODE_OPTIONS": "--no-browser-hooks-was-given"}):
        assert add_node_launcher(["env", "NODE_OPTIONS=", "jest"], env | changes) == env | changes


@pytest.mark.parametrize(
    ("prefix", "user_flags"),
    [
        ("NODE_OPTIONS='--title=\"a * b\"'", ' --title="a * b"'),
        ("export NODE_OPTIONS=--no-warnings;", " --no-warnings"),
        ('NODE_OPTIONS="$NODE_OPTIONS --no-warnings"', " --no-warnings"),
        ("unset NODE_OPTIONS;", ""),
    ],
)
def test_node_gets_the_hook_once_with_the_users_flags_and_path(env, prefix, user_flags):
    output = run_shell(f"{prefix} node {PRINT_VARIABLES}", env)
    assert json.loads(output) == [env["NODE_OPTIONS"] + user_flags, env["PATH"]]


def test_a_value_that_is_set_inside_a_test_is_unchanged(env):
    env["TESTCAM_IN_TEST"] = "1"
    output = run_shell(f"NODE_OPTIONS=--no-warnings node {PRINT_VARIABLES}", env)
    assert json.loads(output) == ["--no-warnings", env["PATH"]]


def test_a_version_managers_wrapper_that_searches_path_again_does_not_loop(env, tmp_path):
    wrapper = tmp_path / "shims" / "node"
    wrapper.parent.mkdir()
    wrapper.write_text(
        '#!/bin/sh\n[ -z "$WRAPPED" ] || exit 9\nexport WRAPPED=1\n'
        'PATH=$(echo "$PATH" | sed "s#${0%/*}:##") exec node "$@"'
    )
    wrapper.chmod(0o755)
    env["PATH"] = f"{wrapper.parent}:{env['PATH']}"
    assert run_shell("NODE_OPTIONS= node -p process.env.WRAPPED", env) == "1\n"
