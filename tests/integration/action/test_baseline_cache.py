"""Runs two commits of an app under act, so that the second gets its baseline from the cache."""

import json
import shutil

import pytest
from act_runner import require_program
from github_double import make_pull_request_event
from support import FIXTURES, NODE_MODULES

pytestmark = pytest.mark.xdist_group("action")
REPOSITORY_FIELDS = {"repository": {"default_branch": "main"}}
OLD_COMMIT, BASE_COMMIT = "1" * 40, "2" * 40


def test_a_pull_request_is_compared_with_the_baseline_that_a_push_saved(act, github):
    require_program("chromium-headless-shell")

    def run_workflow(commit, event):
        script = f"cp -r {FIXTURES / 'two_commits'}/. .; ls -A; {NODE_MODULES}/.bin/playwright test"
        env = {
            "COMMIT": commit,
            "LINGER_MS": 600,
            "CHROMIUM": shutil.which("chromium-headless-shell"),
        }
        step = {"id": "record", "uses": "OWNER/testcam@v1", "with": {"run": script}, "env": env}
        copy_run = f'ls -A; cp -r "${{{{ steps.record.outputs.folder }}}}" {act.directory / commit}'
        result = act.run([step, {"if": "always()", "run": copy_run}], event)
        assert result.returncode == 1 and "| .testcam-baseline" not in result.stdout, result.stdout
        return result

    run_workflow(
        "base",
        {"push": None, "ref": "refs/heads/main", "after": OLD_COMMIT, "deleted": False}
        | REPOSITORY_FIELDS,
    )
    (cache_entry,) = (act.directory / "cache").rglob("testcam-baseline-*")
    github.default_branch_commits = [OLD_COMMIT, "3" * 40, BASE_COMMIT]
    pull = make_pull_request_event()
    pull["pull_request"]["base"]["sha"] = BASE_COMMIT
    result = run_workflow("change", pull | REPOSITORY_FIELDS)
    assert [*(act.directory / "cache").rglob("testcam-baseline-*")] == [cache_entry]
    expected = [
        "Against main at 1111111 (2 commits behind this pull request's base): **2 newly failing**, 1 already failing.",
        "pays` · passed on main",
        "`503 /api/pay`",
        "`404 /api/metrics` (also when it passed)",
        "First differs from main after `Click button Pay`",
        "[Beside main](",
        "refunds` · passed on main",
        "First differs from main after `Click button Find`",
        "ships` · flaky",
        "First differs from the retry after `Click button Ship`",
        "<summary>1 test already failing on main</summary>",
        "archives` · also fails on main",
    ]
    remainder = github.comment_body
    for part in expected:
        assert part in remainder, github.comment_body + result.stdout
        remainder = remainder.partition(part)[2]
    manifest = json.loads((act.directory / "change" / "manifest.json").read_text())
    assert manifest["recordings"][0]["chapters"][-1]["history"] == "new-test"
    assert not (act.directory / "change" / "baseline").exists()
