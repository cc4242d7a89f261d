"""A password in a test's title is in no file of the run."""

import sys

from support import build_app_command

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:pytest-qt", "-p", "no:cacheprovider"]


def find_files_with(directory, text):
    """Return the paths under `directory` whose name or content has `text`."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return [path for path in paths if text in path.name or text.encode() in path.read_bytes()]


def test_a_password_parameter_is_redacted_although_no_browser_sees_it(cli_runner):
    cli_runner.write_file(
        "test_a.py",
        """
import pytest
from color_app import Window
@pytest.mark.parametrize(("user", "password"), [("anna", "walnut")])
def test_login(user, password):
    window = Window(); window.show_color("red"); window.run_event_loop(0.5)
    assert False
""",
    )
    run = cli_runner.run(PYTEST, "--keep-take")
    assert run.find_chapter("test_login[anna-***]")["clip"]
    assert find_files_with(run.directory, "walnut") == []


def test_a_secret_that_a_later_chapter_reveals_is_removed_from_the_kept_journal(cli_runner):
    steps = "$testcam mark 'as walnut'", "red", "0.3", "$testcam mark two"
    command = build_app_command(*steps, "$DB_PASSWORD=walnut testcam mark three")
    run = cli_runner.run(command, "--keep-take")
    assert [chapter["title"] for chapter in run.chapters] == ["as ***", "two", "three"]
    assert find_files_with(run.directory, "walnut") == []
