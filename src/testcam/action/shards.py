"""Splits a job's matrix values into a shard, which runs part of a suite, and a variant.

A variant, such as a browser or an operating system, runs the whole suite.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

#: These two match a matrix key that is in lower case and has only letters.
_SHARD_KEY_PATTERN = re.compile(
    r"(?:tests?|ci|num|n|total)?"
    r"(?:shard|split|chunk|part|partition|slice|batch|bucket|group|container|machine|runner|job)s?"
    r"(?:index|id|number|no|total|count)?|(?:ci)?(?:node)?(?:index|total)"
)
_COUNT_KEY_PATTERN = re.compile(r"total|count|^num|^n(?!ode)")
#: A value such as `2` or `2/4`.
_SHARD_VALUE_PATTERN = re.compile(r"(\d{1,3})(?: ?/ ?(\d{1,3}))?", re.ASCII)
#: An integer up to this, or up to the job count, may be a shard number.
_MAX_TYPICAL_SHARD_NUMBER = 8


@dataclass(frozen=True)
class MatrixJob:
    #: The matrix values that are not about sharding. Jobs share baselines only if these are equal.
    variant: dict[str, object]
    #: Starts at 1.
    shard_number: int = 1
    #: 0 if unknown.
    shard_count: int = 1
    #: Whether `variant` has a value that may be a shard number under an unrecognized key.
    is_ambiguous: bool = False

    @property
    def is_shard(self) -> bool:
        return self.shard_count != 1


class _ShardValue(NamedTuple):
    """A matrix entry that is a shard number or a shard count."""

    key: str
    number: int
    #: The 4 of `2/4`, or 0 for a plain number.
    denominator: int


def parse_matrix_job(matrix: object, job_count: int, script: str) -> MatrixJob:
    """Find the shard in one job's `matrix`. `job_count` is the matrix's size, or 0 if unknown.

    If the matrix has no shard count, it is taken from a fraction in `script`, or from `job_count`.
    """
    entries: dict[str, object] = dict(matrix) if isinstance(matrix, dict) else {}
    variant: dict[str, object] = {}
    shard_values: list[_ShardValue] = []
    for name, value in entries.items():
        key, match = re.sub("[^a-z]", "", name.lower()), _SHARD_VALUE_PATTERN.fullmatch(str(value))
        if match and (match[2] or _SHARD_KEY_PATTERN.fullmatch(key)):
            shard_values.append(_ShardValue(key, int(match[1]), int(match[2] or 0)))
        else:
            variant[name] = value
    # A plural key next to another shard key is a count, as in `splits: 4` with `group: 2`.
    counts = [
        value
        for value in shard_values
        if _COUNT_KEY_PATTERN.search(value.key) or (len(shard_values) > 1 and value.key[-1:] == "s")
    ]
    numbers = [value for value in shard_values if value not in counts]
    if len(numbers) != 1:
        is_ambiguous = bool(numbers) or _has_possible_shard_number(entries, job_count)
        return MatrixJob(entries, is_ambiguous=is_ambiguous)
    shard_number = numbers[0].number
    shard_count = (
        numbers[0].denominator
        or (counts[0].number if counts else 0)
        or _find_shard_count(script, shard_number)
        or (0 if variant else job_count)
    )
    if shard_count:
        # Where shards are numbered from 0, shard 0 becomes the last one.
        shard_number = (shard_number - 1) % shard_count + 1
    is_ambiguous = _has_possible_shard_number(variant, job_count)
    return MatrixJob(variant, shard_number, shard_count, is_ambiguous)


def _find_shard_count(script: str, shard_number: int) -> int:
    """Return N if `script` contains `shard_number/N` outside a path, and 0 otherwise."""
    match = re.search(rf"(?<![\w/.]){shard_number}/(\d{{1,3}})(?![\w/.])", script, re.ASCII)
    return int(match[1]) if match else 0


def _has_possible_shard_number(variant: dict[str, object], job_count: int) -> bool:
    max_number = max(job_count, _MAX_TYPICAL_SHARD_NUMBER)
    return any(type(value) is int and value <= max_number for value in variant.values())


def rank_shards(job: MatrixJob, baseline_shard_count: int) -> list[int]:
    """List the baseline's shard numbers, starting with the likeliest to have the tests of `job`.

    `baseline_shard_count` is 0 if unknown.
    """
    center: float = job.shard_number
    if baseline_shard_count and job.shard_count:
        center = (job.shard_number - 0.5) * baseline_shard_count / job.shard_count + 0.5
    max_number = baseline_shard_count or job.shard_number + 3
    return sorted(range(1, max_number + 1), key=lambda number: abs(number - center))
