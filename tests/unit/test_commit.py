import json
import subprocess

import pytest

from testcam.commit import get_tested_commit


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"pull_request": {"head": {"sha": "head"}}}, "head"),
        ({"workflow_run": {"head_sha": "triggering run"}}, "triggering run"),
        ({"issue": {"pull_request": {}}}, "checked out"),
        ({"issue": {}}, "pushed"),
        ({"pull_request": None}, "pushed"),
        ([], "pushed"),
        (None, "checked out"),
    ],
)
def test_tested_commit_is_resolved_from_the_github_event(tmp_path, monkeypatch, event, expected):
    monkeypatch.chdir(tmp_path)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["commit", "--allow-empty", "-m", "test"], ["rev-parse", "HEAD"]):
        head = subprocess.run([*git, *arguments], capture_output=True, text=True, check=True).stdout
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event"))
    monkeypatch.setenv("GITHUB_SHA", "" if event is None else "pushed")
    if event is not None:
        (tmp_path / "event").write_text(json.dumps(event))
    assert get_tested_commit() == expected.replace("checked out", head.strip())
