import subprocess

import pytest
from act_runner import ActRunner, install_testcam, require_program, skip_or_fail


@pytest.fixture(scope="session")
def install_directory(tmp_path_factory):
    return install_testcam(tmp_path_factory.mktemp("runner"))


@pytest.fixture
def act(tmp_path, install_directory, github):
    require_program("act")
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        skip_or_fail("this user may not create a network namespace")
    return ActRunner(tmp_path, install_directory, github)
