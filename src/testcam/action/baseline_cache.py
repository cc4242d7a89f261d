"""Saves the default branch's baselines in GitHub's cache, and restores them for a pull request.

A cache entry contains one directory, named after its shard and commit, so that several entries can
be restored to the same path. Its key is `PREFIX-SCRIPT_HASH-SHARD_COUNT-SHARD_NUMBER-COMMIT-RUN`.
For a partial key, the cache returns the newest entry that starts with it.
"""

import enum
import hashlib
import json
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from testcam.action.inputs import BaselineInputs
from testcam.action.shards import MatrixJob, parse_matrix_job, rank_shards
from testcam.comparison.baseline.location import INDEX_FILE, ORIGIN_FILE, BaselineOrigin
from testcam.github import workflow
from testcam.github.context import WorkflowContext

#: Relative to the workspace, and absent while the script runs. The path is part of a cache entry's
#: identity, and only a relative path is the same on every runner.
CACHE_DIRECTORY = ".testcam-baseline"
#: The number of cache restore steps in `action.yml`.
MAX_SHARDS = 4
#: These three are in the step directory.
_PLAN_FILE = "baseline.json"
_RESTORED_DIRECTORY = "baseline"
_OUTPUT_DIRECTORY = "saved"
_SHARD_NAME_PATTERN = re.compile(r"(\d{1,3})-(\d{1,3})-([0-9a-f]{0,64})", re.ASCII)
#: Short enough not to reveal a secret that was interpolated into the script.
_SCRIPT_HASH_LENGTH = 2
#: Other events can run on the default branch and still test a pull request's code.
_SAVING_EVENTS = "push", "schedule", "workflow_dispatch"


class _CacheMode(enum.Enum):
    SAVE = enum.auto()
    RESTORE = enum.auto()
    DISABLED = enum.auto()


class _Shard(NamedTuple):
    shard_count: int
    shard_number: int
    commit: str

    @property
    def name(self) -> str:
        """The name of the shard's directory, which is also part of its cache key."""
        return "-".join(map(str, self))


class CachePlan(Struct):
    """What `plan_cache` decided. It is stored in the step directory for the job's later steps."""

    #: True to save a baseline, and False to restore one.
    should_save: bool
    default_branch: str
    matrix_job: MatrixJob
    #: Identifies the workflow, job, step and matrix variant.
    key_prefix: str
    #: Distinguishes two calls of one reusable workflow.
    script_hash: str


class BaselinePaths(NamedTuple):
    """The directories that the script's run reads a baseline from and writes one to."""

    input_directory: Path | None = None
    output_directory: Path | None = None


def plan_cache(inputs: BaselineInputs) -> None:
    """Store the `CachePlan`. To restore, also set the outputs `key` and `restore-keys`."""
    context = WorkflowContext.from_environment()
    default_branch, mode = _select_cache_mode(context)
    if not inputs.is_cached or mode is _CacheMode.DISABLED:
        return
    job = parse_matrix_job(inputs.matrix, inputs.job_count, inputs.script)
    plan = CachePlan(
        should_save=mode is _CacheMode.SAVE,
        default_branch=default_branch,
        matrix_job=job,
        key_prefix=_compute_key_prefix(inputs, job, context),
        script_hash=_hash_value(_strip_digits(inputs.script))[:_SCRIPT_HASH_LENGTH],
    )
    (inputs.step_directory / _PLAN_FILE).write_bytes(msgspec.json.encode(plan))
    clear_cache_directory()
    if plan.should_save:
        return
    script_prefix = f"{plan.key_prefix}-{plan.script_hash}-"
    shard_prefix = f"{script_prefix}{job.shard_count}-{job.shard_number}-"
    base_commit = context.merge_parent_commit
    workflow.set_output("key", f"{shard_prefix}{base_commit}-" if base_commit else shard_prefix)
    workflow.set_output("restore-keys", f"{shard_prefix}\n{script_prefix}\n{plan.key_prefix}-")


def plan_shard_restores(inputs: BaselineInputs) -> None:
    """Set the outputs `key-2` and up, for the other shards of the run that was restored first.

    They are needed because tests move between shards.
    """
    plan = _read_plan(inputs.step_directory)
    if not (plan and (restored_shards := _list_restored_shards())):
        return
    first_shard = restored_shards[0]
    matched_suffix = inputs.matched_key.removeprefix(f"{plan.key_prefix}-")
    script_hash = matched_suffix[:_SCRIPT_HASH_LENGTH] or plan.script_hash
    other_numbers = [
        number
        for number in rank_shards(plan.matrix_job, first_shard.shard_count)
        if number != first_shard.shard_number
    ]
    for output_number, shard_number in enumerate(other_numbers[: MAX_SHARDS - 1], 2):
        shard = first_shard._replace(shard_number=shard_number)
        key = f"{plan.key_prefix}-{script_hash}-{shard.name}-"
        workflow.set_output(f"key-{output_number}", key)


def prepare_baseline_paths(step_directory: Path) -> BaselinePaths:
    """Return the baseline paths for the script's run, just before it starts.

    Restored shards are moved out of the workspace, into `step_directory`.
    """
    if not (plan := _read_plan(step_directory)):
        return BaselinePaths()
    if plan.should_save:
        return BaselinePaths(output_directory=step_directory / _OUTPUT_DIRECTORY)
    shards, directory = _list_restored_shards(), step_directory / _RESTORED_DIRECTORY
    directory.mkdir()
    for shard in shards:
        shutil.move(_get_cache_directory() / shard.name, directory / shard.name)
    clear_cache_directory()
    has_all_shards = bool(shards) and len(shards) == shards[0].shard_count
    is_complete = has_all_shards and not plan.matrix_job.is_ambiguous
    origin = BaselineOrigin(plan.default_branch, [shard.name for shard in shards], is_complete)
    (directory / ORIGIN_FILE).write_bytes(msgspec.json.encode(origin))
    if not shards:
        print("testcam: there is no baseline yet. A run on the default branch saves one.")
    return BaselinePaths(input_directory=directory)


def prepare_cache_save(step_directory: Path, context: WorkflowContext) -> None:
    """Move the baseline that the run wrote into `CACHE_DIRECTORY`, and output `baseline-key`."""
    plan, output_directory = _read_plan(step_directory), step_directory / _OUTPUT_DIRECTORY
    if not (plan and plan.should_save and (output_directory / INDEX_FILE).exists()):
        return
    shard = _Shard(plan.matrix_job.shard_count, plan.matrix_job.shard_number, context.commit)
    clear_cache_directory()
    _get_cache_directory().mkdir()
    shutil.move(output_directory, _get_cache_directory() / shard.name)
    key = f"{plan.key_prefix}-{plan.script_hash}-{shard.name}-{context.run_id}.{context.attempt}"
    workflow.set_output("baseline-key", key)


def clear_cache_directory() -> None:
    """Delete `CACHE_DIRECTORY`, even if the checkout has a file or a symlink with that name."""
    path = _get_cache_directory()
    if path.is_symlink() or path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)


def _select_cache_mode(context: WorkflowContext) -> tuple[str, _CacheMode]:
    """Return the default branch's name, and what this workflow run does with the cache."""
    event, ref = context.event, os.environ.get("GITHUB_REF", "")
    current_branch = ref.removeprefix("refs/heads/")
    pull_base = ((event.get("pull_request") or {}).get("base") or {}).get("ref")
    merge_queue_base = (event.get("merge_group") or {}).get("base_ref", "")
    base_branch = pull_base or merge_queue_base.removeprefix("refs/heads/")
    default_branch = (event.get("repository") or {}).get("default_branch") or base_branch
    if not default_branch:
        # A `schedule` event has no repository, and always runs on the default branch.
        is_default = context.event_name == "schedule" or current_branch == "master"
        default_branch = current_branch if is_default else "main"
    if context.event_name in _SAVING_EVENTS and ref == f"refs/heads/{default_branch}":
        return default_branch, _CacheMode.SAVE
    # The default branch's results are no baseline for a change to another branch, or for a tag.
    if base_branch not in ("", default_branch) or ref.startswith("refs/tags/"):
        return default_branch, _CacheMode.DISABLED
    return default_branch, _CacheMode.RESTORE


def _compute_key_prefix(inputs: BaselineInputs, job: MatrixJob, context: WorkflowContext) -> str:
    """Return the start of the cache key, which all the shards of `job` have in common."""
    workflow_file = os.environ.get("GITHUB_WORKFLOW_REF", "").partition("@")[0]
    identity = [
        workflow_file or context.workflow,
        os.environ.get("GITHUB_JOB"),
        os.environ.get("RUNNER_OS"),
        inputs.step_directory.name,
        _strip_digits(inputs.name) if job.is_shard else inputs.name,
        inputs.working_directory,
        job.variant,
    ]
    return f"testcam-baseline-{_hash_value(identity)[:16]}"


def _strip_digits(text: str) -> str:
    """Remove the digits from `text`, since they may be a shard's number."""
    return re.sub(r"\d+", "", text)


def _get_cache_directory() -> Path:
    return Path(os.environ["GITHUB_WORKSPACE"], CACHE_DIRECTORY)


def _list_restored_shards() -> list[_Shard]:
    """List the shards in `CACHE_DIRECTORY` that have the first one's commit and shard count."""
    shards = [
        _Shard(int(match[1]), int(match[2]), match[3])
        for path in sorted(_get_cache_directory().glob("*/"))
        if not path.is_symlink() and (match := _SHARD_NAME_PATTERN.fullmatch(path.name))
    ]
    return [
        shard
        for shard in shards
        if (shard.shard_count, shard.commit) == (shards[0].shard_count, shards[0].commit)
    ][:MAX_SHARDS]


def _read_plan(step_directory: Path) -> CachePlan | None:
    path = step_directory / _PLAN_FILE
    return msgspec.json.decode(path.read_bytes(), type=CachePlan) if path.exists() else None


def _hash_value(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
