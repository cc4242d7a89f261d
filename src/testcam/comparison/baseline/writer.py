"""Stores a run's own baseline, a test at a time while the run goes on."""

import itertools
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from testcam.comparison.baseline import index
from testcam.comparison.baseline.index import (
    BaselineIndex,
    BlobRef,
    MaskSettings,
    PackedPass,
    StoredPass,
    StoredTest,
)
from testcam.comparison.baseline.location import INDEX_FILE
from testcam.comparison.digests import hash_text
from testcam.comparison.snapshot_extractor import SnapshotExtractor
from testcam.comparison.snapshots import StepSnapshots, list_actions
from testcam.results.attempt import Attempt
from testcam.results.attempts import END_OF_RUN_TITLE, AttemptTracker
from testcam.results.step_resolver import StepResolver
from testcam.storage.directories import RawRecording, RunDirectory, RunInfo, write_atomically
from testcam.storage.journal import RunEnd

#: Past this ratio of the size limit, only each test's last snapshot is stored.
_MAX_RATIO_WITH_STEPS = 0.7
_MAX_CAUSES = 30


def get_baseline_destination(run: RunDirectory, baseline_output: str | None) -> Path | None:
    """Return the directory for the baseline of `run`, as `Options.baseline_output` selects it."""
    if baseline_output is None:
        return run.path / index.DIRECTORY_NAME
    return Path(baseline_output) if baseline_output else None


class BaselineWriter:
    def __init__(self, directory: Path, attempts: AttemptTracker, info: RunInfo) -> None:
        self._directory, self._attempts, self._info = directory, attempts, info
        self._extractors: dict[RawRecording, SnapshotExtractor] = {}
        #: The indices of the attempts that are still to be stored.
        self._pending_indices: list[int] = []
        self._attempt_count = 0
        self._passes: dict[Attempt, list[StoredPass]] = {}
        self._blobs: dict[tuple[int, int], BlobRef] = {}
        self._size_bytes = 0
        shutil.rmtree(directory, ignore_errors=True)

    def store_next_test(self, resolvers: Sequence[StepResolver], has_run_ended: bool) -> bool:
        """Store one more test that has ended, and return whether there was one."""
        attempts = self._attempts.all_attempts
        self._pending_indices += range(self._attempt_count, len(attempts))
        self._attempt_count = len(attempts)
        attempt_index = next(
            (n for n in self._pending_indices if attempts[n].end_t is not None), None
        )
        if attempt_index is None:
            return False
        attempt = attempts[attempt_index]
        if attempt.status in ("passed", None) and not attempt.is_estimated:
            own_resolvers = [
                resolver for resolver in resolvers if attempt.is_shown_on(resolver.header)
            ]
            if not (
                has_run_ended or all(resolver.is_stored(attempt) for resolver in own_resolvers)
            ):
                return False
            self._store_attempt(attempt, own_resolvers)
        self._pending_indices.remove(attempt_index)
        return True

    def close(self, resolvers: Sequence[StepResolver], run_end: RunEnd) -> None:
        attempts = [*self._attempts.all_attempts]
        if run_end.exit_code == 0 and not run_end.is_cancelled:
            # A later run may fail outside any test, or have none.
            attempts.append(Attempt(END_OF_RUN_TITLE, 1, 0.0, run_end.t, "passed"))
            if not self._attempts.all_attempts:
                self._store_attempt(attempts[-1], resolvers)
        mask_settings = MaskSettings.from_options(self._info.options)
        baseline_index = BaselineIndex(
            index.VERSION, self._info.commit, _get_run_outcome(attempts, run_end), mask_settings, []
        )
        baseline_index.tests = [*self._iter_stored_tests(attempts)]
        if len(data := msgspec.json.encode(baseline_index)) > index.MAX_INDEX_BYTES:
            # Each verdict by itself takes under 50 bytes.
            verdicts = [
                StoredTest(test.title_digest, test.outcome, test.test_count)
                for test in baseline_index.tests
            ]
            baseline_index.tests = verdicts[: index.MAX_INDEX_BYTES // 50]
            baseline_index.run_outcome = (
                baseline_index.run_outcome if len(baseline_index.tests) == len(verdicts) else "cut"
            )
            data = msgspec.json.encode(baseline_index)
        self._directory.mkdir(parents=True, exist_ok=True)
        write_atomically(self._directory / INDEX_FILE, data)

    def _iter_stored_tests(self, attempts: list[Attempt]) -> Iterator[StoredTest]:
        by_title: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in attempts:
            by_title[attempt.title].append(attempt)
        for title, test_attempts in by_title.items():
            statuses = (None if a.is_interrupted else a.status or "passed" for a in test_attempts)
            test = StoredTest(hash_text(title), index.derive_outcome(statuses))
            test.test_count = len({attempt.test_id for attempt in test_attempts})
            if test.outcome == "passed" and len(test_attempts) == 1:
                causes = map(
                    index.DIGEST_SCHEME.hash_cause, test_attempts[0].details.index_causes().values()
                )
                test.cause_digests = sorted(itertools.islice(causes, _MAX_CAUSES))
                test.passes = self._passes.get(test_attempts[0], [])
            yield test

    def _get_extractor(self, raw_recording: RawRecording) -> SnapshotExtractor:
        if raw_recording not in self._extractors:
            self._extractors[raw_recording] = SnapshotExtractor(
                raw_recording, self._info.render_masks
            )
        return self._extractors[raw_recording]

    def _store_attempt(self, attempt: Attempt, resolvers: Sequence[StepResolver]) -> None:
        for resolver in resolvers:
            if self._size_bytes >= index.MAX_IMAGES_BYTES:
                return
            result, header = resolver.resolve_attempt(attempt), resolver.header
            has_space = self._size_bytes < index.MAX_IMAGES_BYTES * _MAX_RATIO_WITH_STEPS
            # A run without tests is known to have passed only at its end, too late to store its
            # steps.
            actions = (
                list_actions(result) if has_space and attempt.title != END_OF_RUN_TITLE else []
            )
            extractor = self._get_extractor(resolver.raw_recording)
            step_snapshots = extractor.extract_snapshots(result, actions, index.DIGEST_SCHEME)
            if step_snapshots and (
                blob := self._store_snapshots(step_snapshots, is_end_only=not has_space)
            ):
                stored = StoredPass(header.source, hash_text(header.name), blob)
                self._passes.setdefault(attempt, []).append(stored)

    def _store_snapshots(self, step_snapshots: StepSnapshots, is_end_only: bool) -> BlobRef | None:
        if is_end_only:
            step_snapshots = StepSnapshots(step_snapshots.snapshots[-1:], [], False, [0])
        jpegs = [self._add_blob(snapshot.jpeg) for snapshot in step_snapshots.snapshots]
        if None in jpegs:
            return None
        snapshots = [replace(snapshot, jpeg=b"") for snapshot in step_snapshots.snapshots]
        packed = PackedPass(replace(step_snapshots, snapshots=snapshots), [*filter(None, jpegs)])
        return self._add_blob(msgspec.msgpack.encode(packed))

    def _add_blob(self, data: bytes) -> BlobRef | None:
        blob = BlobRef.from_bytes(data, self._size_bytes)
        # Python's own hash is added, so that a CRC collision cannot merge two images.
        if existing := self._blobs.get(key := (blob.crc, hash(data))):
            return existing
        if self._size_bytes + len(data) > index.MAX_IMAGES_BYTES:
            self._size_bytes = index.MAX_IMAGES_BYTES
            return None
        self._directory.mkdir(parents=True, exist_ok=True)
        with (self._directory / index.IMAGES_FILE).open("ab") as file:
            file.write(data)
        self._size_bytes += len(data)
        self._blobs[key] = blob
        return blob


def _get_run_outcome(
    attempts: list[Attempt], run_end: RunEnd
) -> Literal["passed", "failed", "cut"]:
    interruptions = (
        a.is_interrupted or (a.title, a.status) == (END_OF_RUN_TITLE, "failed") for a in attempts
    )
    if run_end.is_cancelled or any(interruptions):
        return "cut"
    return (
        "failed"
        if run_end.exit_code or any(a.status == "failed" and not a.is_flaky for a in attempts)
        else "passed"
    )
