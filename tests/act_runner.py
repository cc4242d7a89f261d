"""Runs a job under act in a network namespace, where only a relay to the fake GitHub is reachable."""

import contextlib
import json
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import threading

import pytest
import yaml
from github_double import REPOSITORY, make_pull_request_event
from support import FIXTURES, ROOT, build_environment

UPLOAD_ACTION = "actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f"
CACHE_ACTION = "actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306"
ACTION_FILES = ("action.yml", "entrypoint.py", "setup", "publish", "src")


def skip_or_fail(reason):
    """Skip the test, or fail it in GitHub Actions, where the CI workflow installs every tool."""
    (pytest.fail if os.environ.get("GITHUB_ACTIONS") else pytest.skip)(reason)


def require_program(program):
    if not shutil.which(program):
        skip_or_fail(f"{program} is not installed; scripts/setup gets it where micromamba exists")


def install_testcam(directory):
    """Run the action's installer outside the namespace, since it needs the package index."""
    env = build_environment(RUNNER_TEMP=str(directory), GITHUB_OUTPUT=str(directory / "output"))
    subprocess.run(
        [sys.executable, "-I", ROOT / "entrypoint.py", "action", "install"], env=env, check=True
    )
    assert "python=" in (directory / "output").read_text()
    return directory / "testcam"


def start_relay(family, address, connect_upstream):
    """Listen on `address`, and forward each connection to a socket from `connect_upstream`."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            def copy_stream(source, target):
                with contextlib.suppress(OSError):
                    while data := source.recv(65536):
                        target.sendall(data)

            with connect_upstream() as upstream:
                threading.Thread(
                    target=copy_stream, args=(self.request, upstream), daemon=True
                ).start()
                copy_stream(upstream, self.request)

    server = type(
        "Server",
        (socketserver.ThreadingTCPServer,),
        {"address_family": family, "daemon_threads": True},
    )(address, Relay)
    threading.Thread(target=server.serve_forever, daemon=True).start()


class ActRunner:
    """Runs the action in `directory`, with the testcam that is in `install_directory`."""

    def __init__(self, directory, install_directory, github):
        self.directory, self._install_directory = directory, install_directory
        self._port = int(github.url.rsplit(":", 1)[1])
        self._socket = str(directory / "s")
        start_relay(
            socket.AF_UNIX,
            self._socket,
            lambda: socket.create_connection(("127.0.0.1", self._port)),
        )
        for name in ("action", "repo", "home"):
            (directory / name).mkdir()
        for name in ACTION_FILES:
            source, target = ROOT / name, directory / "action" / name
            if source.is_dir():
                shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(source, target)

    def run(self, steps, event=None, attempt=1, **job):
        """Run a job of `steps`, with the extra keys in `job`. The first key of `event` names it."""
        event = event or make_pull_request_event()
        link_installation = {
            "run": 'mkdir -p "$RUNNER_TEMP/testcam"; '
            f'ln -s {self._install_directory}/bin {self._install_directory}/venv "$RUNNER_TEMP/testcam"'
        }
        trigger = next(iter(event))
        workflow = {
            "name": "CI",
            "on": trigger,
            "jobs": {
                "test": {"runs-on": "ubuntu-latest", "steps": [link_installation, *steps], **job}
            },
        }
        (self.directory / "workflow.yml").write_text(
            yaml.safe_dump(json.loads(json.dumps(workflow)))
        )
        (self.directory / "event.json").write_text(json.dumps(event))
        command = [
            "act",
            trigger,
            "-W",
            self.directory / "workflow.yml",
            "-e",
            self.directory / "event.json",
            "-P",
            "ubuntu-latest=-self-hosted",
            "--no-cache-server",
            "--container-daemon-socket",
            "-",
            "--action-offline-mode",
            "--env",
            f"GITHUB_RUN_ATTEMPT={attempt}",
            "-s",
            "GITHUB_TOKEN=bot-token",
            "--env",
            f"GITHUB_API_URL=http://127.0.0.1:{self._port}",
            "--env",
            f"GITHUB_REPOSITORY={REPOSITORY}",
            "--local-repository",
            f"OWNER/testcam@v1={self.directory / 'action'}",
            "--local-repository",
            f"{UPLOAD_ACTION}={FIXTURES / 'upload-artifact'}",
            "--local-repository",
            f"{CACHE_ACTION}={FIXTURES / 'cache'}",
            "--env",
            f"CACHE_STORE={self.directory / 'cache'}",
        ]
        env = build_environment(
            HOME=str(self.directory / "home"),
            ACT_DISABLE_VERSION_CHECK="1",
            DOCKER_HOST="unix:///none.sock",
        )
        namespaced_command = [
            "unshare",
            "--net",
            sys.executable,
            __file__,
            self._socket,
            str(self._port),
            *command,
        ]
        return subprocess.run(
            namespaced_command,
            cwd=self.directory / "repo",
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=240,
        )


def connect_unix_socket(path):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    return connection


# Inside the namespace: python act_runner.py UNIX_SOCKET PORT COMMAND...
if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    start_relay(
        socket.AF_INET, ("127.0.0.1", int(sys.argv[2])), lambda: connect_unix_socket(sys.argv[1])
    )
    sys.exit(subprocess.call(sys.argv[3:]))
