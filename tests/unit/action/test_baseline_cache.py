"""Tests which cache entries a job saves and restores."""

import json
import os
import shutil
import subprocess

import pytest
from github_double import HEAD_COMMIT, make_pull_request_event

from testcam.action import baseline_cache
from testcam.action.inputs import BaselineInputs
from testcam.github.context import WorkflowContext

REPOSITORY_FIELDS = {"repository": {"default_branch": "main"}}
PULL_REQUEST_EVENT = make_pull_request_event() | REPOSITORY_FIELDS
OLD_COMMIT, BASE_COMMIT = "1" * 40, "2" * 40


class JobSimulator:
    """Calls the action's baseline steps in order, with a list as the cache."""

    def __init__(self, directory, monkeypatch):
        self._directory, self._monkeypatch = directory, monkeypatch
        self._run_id, self._outputs = 0, {}
        #: Pairs of (key, directory), newest first.
        self.cache_entries = []
        monkeypatch.setattr(baseline_cache.workflow, "set_output", self._outputs.__setitem__)

    def run_job(
        self,
        event_name,
        event,
        ref,
        matrix=None,
        job_count=1,
        commit=OLD_COMMIT,
        script="test",
        is_cached=True,
    ):
        """Return the `origin.json` of the baseline that the script's run gets, or None."""
        self._run_id += 1
        self._outputs.clear()
        workspace = self._directory / str(self._run_id)
        step_directory = workspace / "step-1"
        step_directory.mkdir(parents=True)
        (event_path := step_directory / "event").write_text(json.dumps(event))
        variables = {"WORKSPACE": workspace, "EVENT_NAME": event_name, "EVENT_PATH": event_path}
        variables |= {"REF": ref, "SHA": commit, "RUN_ID": self._run_id, "JOB": "e2e"}
        env = {f"GITHUB_{name}": str(value) for name, value in variables.items()}
        self._monkeypatch.setattr(os, "environ", env)

        def make_inputs(matched_key=""):
            return BaselineInputs(
                step_directory, is_cached, "", script, ".", matrix, job_count, matched_key
            )

        baseline_cache.plan_cache(make_inputs())
        keys = [self._outputs.get("key"), *self._outputs.get("restore-keys", "").split()]
        if matched_key := self._restore_entry(workspace, keys):
            baseline_cache.plan_shard_restores(make_inputs(matched_key))
            for number in (2, 3, 4):
                self._restore_entry(workspace, [self._outputs.get(f"key-{number}")])
        paths = baseline_cache.prepare_baseline_paths(step_directory)
        assert not (workspace / baseline_cache.CACHE_DIRECTORY).exists()
        if paths.output_directory:
            paths.output_directory.mkdir()
            (paths.output_directory / "index.json").write_text("{}")
        baseline_cache.prepare_cache_save(step_directory, WorkflowContext.from_environment())
        if key := self._outputs.get("baseline-key"):
            self.cache_entries.insert(0, (key, workspace / baseline_cache.CACHE_DIRECTORY))
        if not paths.input_directory:
            return None
        return json.loads((paths.input_directory / "origin.json").read_text())

    def run_push(self, *args, **kwargs):
        return self.run_job("push", REPOSITORY_FIELDS, "refs/heads/main", *args, **kwargs)

    def run_pull_request(self, *args, **kwargs):
        ref = "refs/pull/7/merge"
        return self.run_job("pull_request", PULL_REQUEST_EVENT, ref, *args, **kwargs)

    def _restore_entry(self, workspace, prefixes):
        """Restore the newest entry for the first of `prefixes` that has one, and return its key."""
        for prefix in filter(None, prefixes):
            for key, directory in self.cache_entries:
                if key.startswith(prefix):
                    target = workspace / baseline_cache.CACHE_DIRECTORY
                    shutil.copytree(directory, target, dirs_exist_ok=True)
                    return key
        return ""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    return JobSimulator(tmp_path, monkeypatch)


def test_a_missing_baseline_is_reported_and_the_newest_one_is_restored(jobs, capsys):
    assert jobs.run_pull_request() == {"branch": "main", "parts": [], "whole": False}
    assert capsys.readouterr().out.count("no baseline yet") == 1
    jobs.run_push()
    jobs.run_push(commit=BASE_COMMIT)
    assert jobs.run_pull_request() == {
        "branch": "main",
        "parts": [f"1-1-{BASE_COMMIT}"],
        "whole": True,
    }
    assert jobs.run_pull_request(script="test --another-flag")["parts"] == [f"1-1-{BASE_COMMIT}"]
    assert jobs.run_pull_request(is_cached=False) is None


def test_a_job_never_gets_the_baseline_of_another_variant(jobs):
    jobs.run_push({"browser": "firefox", "shard": "1/2"})
    assert jobs.run_pull_request({"browser": "chromium", "shard": "1/2"})["parts"] == []
    jobs.run_push(script="test --browser firefox")
    jobs.run_push(script="test --browser webkit", commit=BASE_COMMIT)
    assert jobs.run_pull_request(script="test --browser firefox")["parts"] == [f"1-1-{OLD_COMMIT}"]


@pytest.mark.parametrize(
    ("old_count", "new_count", "shard", "restored_shards", "is_complete"),
    [
        (2, 2, 1, {1, 2}, True),
        (2, 4, 4, {1, 2}, True),
        (4, 1, 1, {1, 2, 3, 4}, True),
        (1, 3, 2, {1}, True),
        (8, 8, 1, {1, 2, 3, 4}, False),
        (8, 4, 1, {1, 2, 3, 8}, False),
    ],
)
def test_a_baseline_is_restored_after_the_shard_count_changes(
    jobs, old_count, new_count, shard, restored_shards, is_complete
):
    for number in range(1, old_count + 1):
        jobs.run_push({"shard": number} if old_count > 1 else None, old_count)
    origin = jobs.run_pull_request({"shard": shard} if new_count > 1 else None, new_count)
    assert ({int(part.split("-")[1]) for part in origin["parts"]}, origin["whole"]) == (
        restored_shards,
        is_complete,
    )


def test_shards_of_two_commits_are_not_mixed(jobs):
    for shard, commit in ((1, OLD_COMMIT), (2, OLD_COMMIT), (1, BASE_COMMIT)):
        jobs.run_push({"shard": shard}, 2, commit=commit)
    origin = jobs.run_pull_request({"shard": 1}, 2)
    assert (origin["parts"], origin["whole"]) == ([f"2-1-{BASE_COMMIT}"], False)


@pytest.mark.parametrize(
    ("name", "ref", "should_save"),
    [
        ("schedule", "refs/heads/main", True),
        ("push", "refs/heads/fix", False),
        ("pull_request_target", "refs/heads/main", False),
        ("issue_comment", "refs/heads/main", False),
        ("workflow_run", "refs/heads/main", False),
    ],
)
def test_only_the_default_branchs_own_code_is_saved(jobs, name, ref, should_save):
    jobs.run_job(name, {} if name == "schedule" else REPOSITORY_FIELDS, ref)
    assert bool(jobs.cache_entries) == should_save


def test_a_change_to_another_branch_is_not_compared_with_the_default(jobs):
    jobs.run_push()
    event = make_pull_request_event()
    event["pull_request"]["base"]["ref"] = "release"
    assert jobs.run_job("pull_request", event | REPOSITORY_FIELDS, "refs/pull/7/merge") is None


def test_the_merge_commits_own_base_is_preferred_to_a_newer_one(jobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    author = "a <a@example.com> 0 +0000"
    text = f"tree {'0' * 40}\nparent {OLD_COMMIT}\nparent {HEAD_COMMIT}\nauthor {author}\ncommitter {author}\n\nMerge\n"
    write_object = ["git", "hash-object", "-w", "--literally", "-t", "commit", "--stdin"]
    merge_commit = subprocess.check_output(write_object, input=text, text=True).strip()
    jobs.run_push(commit=OLD_COMMIT)
    jobs.run_push(commit=BASE_COMMIT)
    assert jobs.run_pull_request(commit=merge_commit)["parts"] == [f"1-1-{OLD_COMMIT}"]
