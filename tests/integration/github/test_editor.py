"""Tests that jobs edit one comment in place, and that no job's result is lost."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from github_double import BOT_LOGIN

from testcam.github import api, edit_lock, markdown
from testcam.github.comment_state import decode_state

RELEASED_COMMENT = Path(__file__).with_name("released_comment.md").read_text()


def list_run_keys(*bodies):
    return sorted({run.key for body in bodies for run in decode_state(body)})


def test_the_comment_starts_with_the_verdict_and_is_edited_by_the_next_run(
    github, publish_run, job_summary
):
    assert publish_run().url.startswith("https://gh/7#c")
    assert github.comment_body.splitlines()[2] == "### ❌ Failed at abc1234: 1 failed"
    assert all(
        part in github.comment_body
        for part in ("**`test_pay`**", "(https://gh/report#f=0&r=0&t=", "expire on 2027-04-02")
    )
    assert "test_pay" in job_summary.read_text() and len(github.calls) == 5
    publish_run("passed", order=(501, 1))
    assert (
        "✅ Passed" in github.comment_body
        and "<details>" in github.comment_body
        and "test_pay" not in github.comment_body
    )
    assert github.reactions == {} and len(github.calls) == 5 + 8


def test_someone_elses_comment_is_never_edited_and_ours_is_found_on_a_later_page(
    github, publish_run
):
    for _ in range(150):
        github.add_comment("octo", f"{markdown.START_MARKER} quoted")
    publish_run()
    publish_run("passed", order=(500, 2))
    assert "Passed" in github.comment_body
    assert [comment["body"] for comment in github.comments[:150]] == [
        f"{markdown.START_MARKER} quoted"
    ] * 150


def test_an_older_run_never_overwrites_a_newer_one(github, make_context, publish_run):
    publish_run("passed", order=(600, 1))
    publish_run("failed", order=(599, 3))
    assert "Failed" not in github.comment_body
    github.pulls[7]["head"]["sha"] = "b" * 40
    assert (
        "newer commit" in publish_run(order=(700, 1)).notes[0]
        and "Failed" not in github.comment_body
    )
    publish_run(key="other", context=make_context(commit="b" * 40))
    assert [run.key for run in decode_state(github.comment_body)] == ["other"]


def test_a_rate_limited_edit_is_retried_from_a_new_read(github, publish_run, monkeypatch):
    publish_run(key="first")
    github.inject_fault("PATCH", 429, headers={"Retry-After": 30})

    def publish_during_sleep(seconds):
        if seconds > edit_lock.STALE_LOCK_AGE_S:
            github.reactions.clear()
            publish_run(key="meanwhile")

    monkeypatch.setattr(api.time, "sleep", publish_during_sleep)
    publish_run(key="limited")
    assert list_run_keys(github.comment_body) == ["first", "limited", "meanwhile"]


def test_the_description_keeps_its_own_text(github, publish_run):
    publish_run("malicious", destination="description")
    github.pulls[7]["body"] += "\r\nAdded later."
    publish_run("passed", order=(501, 1), destination="description")
    prefix, section, suffix = markdown.split_section(github.pulls[7]["body"])
    assert (prefix, suffix, github.comments) == ("Mine.\n\n", "\r\nAdded later.", [])
    assert "Passed" in section


def test_a_5xx_after_the_comment_was_made_does_not_post_twice(github, publish_run):
    github.inject_fault("GET /pulls", 503)
    github.inject_fault("POST /issues/7/comments", 502, takes_effect=True)
    assert publish_run().url and len(github.comments) == 1


#: The patterns of the requests that are denied, by a description of the token's permissions.
DENIED_REQUESTS = {
    "all": [],
    "no reaction on the pull request": ["issues/7/reactions"],
    "no reactions": ["reactions"],
    "no revisions": ["revisions"],
}
for_each_permission = pytest.mark.parametrize(
    "denied_patterns", DENIED_REQUESTS.values(), ids=DENIED_REQUESTS
)
for_each_destination = pytest.mark.parametrize("destination", ["comment", "description"])


def reject_requests(github, patterns):
    for pattern in patterns:
        github.inject_fault(pattern, 403, always=True)


def get_posted_text(github, destination):
    if destination == "description":
        return github.pulls[7]["body"]
    (comment,) = github.comments
    return comment["body"]


@pytest.mark.parametrize("token", ["bot-token", "user-token"])
@for_each_permission
def test_each_push_edits_the_one_comment(github, make_context, publish_run, denied_patterns, token):
    reject_requests(github, denied_patterns)
    for number, commit in enumerate(letter * 40 for letter in "abc"):
        github.pulls[7]["head"]["sha"] = commit
        result = publish_run(
            order=(500 + number, 1), context=make_context(commit=commit), token=token
        )
        assert [run.head_commit for run in decode_state(get_posted_text(github, "comment"))] == [
            commit
        ]
    assert github.calls.count("POST /issues/7/comments") == 1
    assert bool(result.notes) == (token == "user-token" and denied_patterns == ["revisions"])


@for_each_destination
@for_each_permission
def test_concurrent_jobs_lose_no_run(github, publish_run, destination, denied_patterns):
    github.write_delay_s = 0.05
    reject_requests(github, denied_patterns)
    names = [f"job{n}" for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        notes = list(
            pool.map(lambda key: publish_run(key=key, destination=destination).notes, names)
        )
    assert list_run_keys(get_posted_text(github, destination)) == names and not any(notes)


@for_each_destination
@pytest.mark.parametrize("lock", ["refused", "held by the slow job"])
def test_a_slow_job_restores_the_run_that_it_overwrote(
    github, publish_run, destination, lock, monkeypatch
):
    monkeypatch.setattr(edit_lock, "ACQUIRE_TIMEOUT_S", 0.2)
    reject_requests(github, ["reactions"] if lock == "refused" else [])
    publish_run(key="first", destination=destination)
    github.before_request_hooks["PATCH"] = lambda: publish_run(key="quick", destination=destination)
    publish_run(key="slow", destination=destination)
    assert list_run_keys(get_posted_text(github, destination)) == ["first", "quick", "slow"]


@for_each_destination
def test_a_slow_job_of_an_old_commit_restores_the_new_commits_run(
    github, make_context, publish_run, destination
):
    def push_new_commit():
        github.pulls[7]["head"]["sha"] = "b" * 40
        publish_run(
            "passed", key="new", destination=destination, context=make_context(commit="b" * 40)
        )

    reject_requests(github, ["reactions"])
    publish_run(key="first", destination=destination)
    github.before_request_hooks["PATCH"] = push_new_commit
    assert "newer commit" in publish_run(key="slow", destination=destination).notes[0]
    assert list_run_keys(get_posted_text(github, destination)) == ["new"]


def test_concurrently_created_comments_are_merged(github, publish_run):
    github.before_request_hooks["POST /issues/7/comments"] = lambda: publish_run(key="quick")
    assert publish_run(key="slow").url == github.comments[0]["html_url"]
    assert list_run_keys(github.comment_body) == ["quick", "slow"]


def test_a_comment_that_is_deleted_during_an_edit_is_recreated(github, publish_run):
    publish_run(key="first")
    github.before_request_hooks["PATCH"] = github.comments.clear
    publish_run(key="second")
    assert list_run_keys(github.comment_body) == ["first", "second"]


def test_a_stale_lock_is_removed_and_other_reactions_are_kept(github, publish_run, monkeypatch):
    monkeypatch.setattr(edit_lock, "STALE_LOCK_AGE_S", 0.3)
    publish_run(key="first")
    subject = f"comments/{github.comments[0]['id']}"
    github.reactions = {(subject, "laugh"): 1, (subject, "eyes"): 2}
    assert publish_run().url and github.reactions == {(subject, "eyes"): 2}


@pytest.mark.parametrize("suffix", ["", "\n<!-- testcam-sealed -->"])
def test_a_comment_of_the_first_release_is_updated_and_keeps_its_runs(github, publish_run, suffix):
    old_comment = github.add_comment(BOT_LOGIN, RELEASED_COMMENT + suffix)
    assert publish_run("passed").url == old_comment["html_url"]
    assert (
        list_run_keys(github.comment_body) == ["e2e", "oldkey0001", "oldkey0002"]
        and "sealed" not in github.comment_body
    )
    for part in ("AssertionError: old", "old-report#r=0&t=1.5", "1 of 3 runs failed, 1 cancelled"):
        assert part in github.comment_body
