import json
import logging
import re
import shutil
import socket
import threading
import time

import msgspec
import pytest
from github_double import (
    BOT_LOGIN,
    HEAD_COMMIT,
    REPOSITORY,
    make_pull_request,
    make_pull_request_event,
    validate_request,
)
from manifest_builders import make_compared_run, make_failure, make_manifest
from markdown_it import MarkdownIt

from testcam.github import api, markdown
from testcam.github.publish import PublishSettings, publish_runs
from testcam.github.run_summary import RunToPublish

FIRST_COMMIT, SECOND_COMMIT, THIRD_COMMIT = "1" * 40, "2" * 40, "3" * 40
ISSUE_COMMENT_EVENT = {"issue": {"number": 7, "pull_request": {}}}


def test_the_fake_github_detects_a_request_that_violates_the_schema():
    assert validate_request(
        "POST", f"/repos/{REPOSITORY}/issues/7/reactions", {"x": 1}, {"content": "lock"}
    )[1:]


def test_the_failures_policy_posts_at_the_first_failure_and_then_updates(github, publish_run):
    publish_run("passed", comment_policy="failures")
    publish_run(comment_policy="never")
    assert github.comments == []
    publish_run(comment_policy="failures")
    publish_run("passed", order=(501, 1), comment_policy="failures")
    assert "Passed" in github.comment_body


@pytest.mark.parametrize(
    ("event_name", "event", "commit"),
    [
        ("push", {}, HEAD_COMMIT),
        ("issue_comment", ISSUE_COMMENT_EVENT, HEAD_COMMIT),
        ("issue_comment", ISSUE_COMMENT_EVENT, ""),
        (
            "merge_group",
            {"merge_group": {"head_ref": "refs/heads/gh-readonly-queue/main/pr-7-" + "c" * 40}},
            "d" * 40,
        ),
        (
            "workflow_run",
            {
                "workflow_run": {
                    "head_branch": "fix",
                    "head_repository": {"owner": {"login": "fan"}},
                }
            },
            HEAD_COMMIT,
        ),
    ],
)
def test_the_pull_request_is_found_for_each_event(
    github, make_context, publish_run, event_name, event, commit
):
    github.pulls = {3: make_pull_request(3, "closed")} | github.pulls
    publish_run(context=make_context(event_name, event, commit))
    assert "POST /issues/7/comments" in github.calls


@pytest.mark.parametrize(
    ("is_fork", "expected_note"),
    [(True, "fork's token is read-only"), (False, "pull-requests: write")],
)
def test_a_token_that_cannot_write_falls_back_to_the_summary(
    github, make_context, publish_run, job_summary, is_fork, expected_note
):
    github.inject_fault("POST /issues", 403, always=True)
    publish_run(context=make_context(event=make_pull_request_event(is_fork)))
    assert (
        "test_pay" in job_summary.read_text()
        and expected_note in job_summary.read_text().splitlines()[-1]
    )


def test_a_rate_limit_or_an_outage_costs_a_bounded_wait(
    github, publish_run, job_summary, monkeypatch
):
    sleep_durations = []
    monkeypatch.setattr(api.time, "sleep", sleep_durations.append)
    rate_limit_options = {"message": "API rate limit exceeded"}
    github.inject_fault(
        "POST /issues/7/comments", 403, headers={"Retry-After": 3}, **rate_limit_options
    )
    assert publish_run().url and max(sleep_durations) == pytest.approx(3, abs=0.5)
    github.inject_fault("GET /pulls", 403, message="You have exceeded a secondary rate limit")
    assert publish_run().url and max(sleep_durations) == pytest.approx(60, abs=0.5)
    github.inject_fault(
        "",
        403,
        headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 3000},
        **rate_limit_options,
    )
    assert "rate limit" in publish_run().notes[0]
    github.inject_fault("", 500, always=True)
    assert "500" in publish_run().notes[0] and sum(sleep_durations) < api.MAX_TOTAL_WAIT_S


@pytest.mark.parametrize(
    ("call", "reply"),
    [
        ("graphql", {"errors": [{"type": "RATE_LIMITED"}]}),
        ("graphql", {"data": None}),
        ("GET /pulls", None),
        ("GET /issues/7/comments", [{}]),
        ("GET /pulls", b"<html>"),
    ],
)
def test_a_malformed_success_response_becomes_a_note(github, publish_run, call, reply):
    github.inject_fault(call, 200, reply=reply)
    assert "unexpected" in publish_run().notes[0]


def test_an_attachment_upload_without_a_response_times_out(github, run_directories, monkeypatch):
    resolve, release_server = socket.getaddrinfo, threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(api, "TIMEOUT_S", 1)
    github.before_request_hooks["user-attachments"] = lambda: release_server.wait(10)
    client = api.GitHubClient(
        "user-token", github.url.replace("127.0.0.1", "api.localhost"), REPOSITORY
    )
    with pytest.raises(api.ApiError, match="ReadTimeout"):
        client.upload_attachment(run_directories["failed"] / "clips/test_pay.mp4", 42)
    release_server.set()


def test_titles_cannot_inject_anything(github, publish_run, capfd):
    publish_run("malicious")
    html = MarkdownIt().render(github.comment_body)
    outside_code = re.sub(r"<code>.*?</code>", "", html)
    assert "@everyone" in html and not re.search("@everyone|evil|<img|set-output", outside_code)
    assert github.comment_body.count(markdown.END_MARKER) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("::error title=") and line.split("::", 2)[1].count(",") == 0


def test_previews_go_on_a_hidden_ref_and_old_ones_are_pruned(github, publish_run, run_directories):
    github.pulls |= {n: make_pull_request(n, state) for n, state in ((1, "closed"), (2, "open"))}
    kept_refs = {
        f"refs/testcam/pr-2/k-{HEAD_COMMIT[:12]}-1-1-ab": "x",
        f"refs/testcam/pr-7/sibling-{HEAD_COMMIT[:12]}-500-1-ab": "x",
        "refs/heads/main": "x",
    }
    github.refs |= kept_refs | {
        "refs/testcam/pr-1/k-aa-1-1-ab": "x",
        "refs/testcam/pr-7/k-0123-1-1-ab": "x",
    }
    publish_run(git_previews=True)
    publish_run(git_previews=True, order=(500, 2))
    (ref,) = github.refs.keys() - kept_refs
    assert kept_refs.keys() < github.refs.keys() and "-500-2-" in ref
    commit = github.objects[github.refs[ref]]
    (entry,) = github.objects[commit["tree"]]["tree"]
    assert commit["parents"] == []
    assert (
        github.objects[entry["sha"]]
        == (run_directories["failed"] / "clips/test_pay.webp").read_bytes()
    )
    assert (
        f"![Recording](https://gh/{REPOSITORY}/blob/{github.refs[ref]}/0.webp?raw=true)"
        in github.comment_body
    )


def test_media_falls_back_from_a_player_to_an_image_to_links(github, publish_run, run_directories):
    publish_run(attachment_token="user-token", git_previews=True)
    assert "\n\nhttps://gh/user-attachments/assets/1\n\n" in github.comment_body and not github.refs
    assert github.attachments == [(run_directories["failed"] / "clips/test_pay.mp4").read_bytes()]
    assert (
        "attachment-token" in publish_run(attachment_token="bot-token", git_previews=True).notes[0]
    )
    assert "![Recording]" in github.comment_body
    github.inject_fault("git/blobs", 403)
    assert "contents: write" in publish_run(git_previews=True).notes[0]
    assert "![Recording]" not in github.comment_body and "▶ Watch" in github.comment_body


def test_the_cli_publishes_from_outside_actions(cli_runner, github, run_directories):
    shutil.copytree(run_directories["failed"], cli_runner.directory / "recordings" / "first")
    cli_runner.env |= {"GITHUB_API_URL": github.url, "GH_TOKEN": "user-token"}
    process = cli_runner(
        "publish", "recordings", "--repo", REPOSITORY, "--pr", 7, "--to", "description", "--json"
    )
    assert json.loads(process.stdout) == {"url": "https://gh/7", "notes": []}
    assert "user-attachments/assets/1" in github.pulls[7]["body"] and BOT_LOGIN not in str(
        github.comments
    )
    assert "--pr" in cli_runner("publish", "recordings", "--repo", REPOSITORY).stderr
    github.inject_fault("", 401, message="Bad credentials")
    assert cli_runner("publish", "recordings", "--repo", REPOSITORY, "--pr", 7).returncode == 1


@pytest.mark.parametrize(
    ("checked_out", "is_current"),
    [("merge", True), ("default branch", True), ("made in the job", True), ("older", False)],
)
def test_an_issue_comment_run_is_outdated_only_if_it_checked_out_an_older_commit(
    github, make_context, publish_run, monkeypatch, checked_out, is_current
):
    commit = checked_out.encode().hex()
    monkeypatch.setenv("GITHUB_SHA", b"default branch".hex())
    github.parents = {b"merge".hex(): ["0" * 40, HEAD_COMMIT], b"older".hex(): ["0" * 40]}
    publish_run(context=make_context("issue_comment", ISSUE_COMMENT_EVENT, commit))
    assert len(github.comments) == is_current


def test_a_comment_on_a_plain_issue_has_no_pull_request(github, make_context, publish_run):
    context = make_context("issue_comment", {"issue": {"number": 7}}, "b" * 40)
    assert "no open pull request" in publish_run(context=context).notes[0] and not github.comments


def test_an_invalid_token_is_in_no_note_summary_or_log(
    publish_run, job_summary, monkeypatch, caplog, capfd
):
    monkeypatch.setattr(api.time, "sleep", lambda _: None)
    monkeypatch.setattr(logging.getLogger("testcam"), "propagate", True)
    caplog.set_level(logging.DEBUG, "testcam")
    (note,) = publish_run(token="private-value\n").notes
    assert "InvalidHeader" in note and "InvalidHeader" in caplog.text
    assert "private-value" not in job_summary.read_text() + caplog.text + capfd.readouterr().err


def test_a_dry_run_prints_only_the_comment_with_local_paths(cli_runner, github):
    chapters = [make_failure(), make_failure("other", clip="../../secret.mp4", causes=[])]
    cli_runner.write_file(
        "runs/one/manifest.json", msgspec.json.encode(make_manifest(*chapters)).decode()
    )
    for name in ("runs/one/clips/a.mp4", "runs/one/report.html", "secret.mp4"):
        cli_runner.write_file(name, "")
    env = {"GITHUB_API_URL": github.url, "GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary"}
    process = cli_runner("publish", "--dry-run", "runs", env=env | {"PYTHONIOENCODING": "ascii"})
    assert (process.returncode, process.stderr, github.calls) == (0, "", [])
    assert (
        process.stdout.startswith("### ❌ Failed")
        and not (cli_runner.directory / "summary").exists()
    )
    for part in ("Clip: `runs/one/clips/a.mp4`", "`runs/one/report.html`", "· `e2e/desk (new)"):
        assert part in process.stdout
    assert "<!--" not in process.stdout and "secret" not in process.stdout
    as_json = cli_runner("publish", "--dry-run", "--json", "runs").stdout
    assert json.loads(as_json) == {"comment": process.stdout.rstrip()}
    assert "holds no run" in cli_runner("publish", "--dry-run", "nowhere").stderr


@pytest.mark.parametrize(
    ("commit", "can_compare", "expected"),
    [
        (SECOND_COMMIT, True, "main at 2222222:"),
        (FIRST_COMMIT, True, "main at 1111111 (1 commit behind this pull request's base):"),
        (THIRD_COMMIT, True, "main at 3333333 (1 commit ahead of this pull request's base):"),
        (FIRST_COMMIT, False, "main at 1111111 (may be behind this pull request's base, 2222222):"),
    ],
)
def test_the_comment_gives_the_baselines_distance_from_the_base(
    github, make_context, job_summary, tmp_path, commit, can_compare, expected
):
    github.default_branch_commits, event = (
        [FIRST_COMMIT, SECOND_COMMIT, THIRD_COMMIT],
        make_pull_request_event(),
    )
    event["pull_request"]["base"]["sha"] = SECOND_COMMIT
    if not can_compare:
        github.inject_fault("GET /compare", 403, always=True)
    runs = [RunToPublish(make_compared_run(commit=commit), tmp_path)]
    assert not publish_runs(runs, make_context(event=event), PublishSettings("bot-token")).notes
    assert expected in github.comment_body and expected in job_summary.read_text()
