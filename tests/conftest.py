import re

import pytest
from github_double import FakeGitHub
from support import ROOT, CliRunner


@pytest.fixture
def cli_runner(tmp_path):
    cli_runner = CliRunner(tmp_path)
    yield cli_runner
    for process in cli_runner.processes:
        process.kill()
        process.wait()


@pytest.fixture
def github():
    fake_github = FakeGitHub()
    yield fake_github
    fake_github.close()
    assert fake_github.violations == []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that `extended.txt` lists."""
    lines = (ROOT / "tests" / "extended.txt").read_text().splitlines()
    pattern = re.compile("|".join(line for line in lines if line and not line.startswith("#")))
    for item in items:
        if pattern.search(item.nodeid):
            item.add_marker("extended")
