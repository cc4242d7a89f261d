"""Finds the pass that a failure can be compared with: a retry, or the same test in the baseline."""

from testcam.comparison.baseline.index import StoredTest
from testcam.comparison.baseline.reader import Baseline, BaselineShard
from testcam.comparison.history import classify_tests
from testcam.manifest import BaselineHistory
from testcam.results.attempt import Attempt
from testcam.results.causes import CauseFingerprint
from testcam.results.run_results import RunResults


class PassFinder:
    """Answers questions about the tests in `results`, also while the run goes on."""

    def __init__(self, results: RunResults, baseline: Baseline | None) -> None:
        self.baseline = baseline
        self._results, self._attempts = results, results.attempts
        self._histories: dict[str, BaselineHistory] | None = None
        self._retries: dict[Attempt, Attempt] = {}
        #: The newest attempt of each test, among the first `_indexed_count` attempts.
        self._latest_attempts: dict[int | str, Attempt] = {}
        self._indexed_count = 0

    @property
    def histories(self) -> dict[str, BaselineHistory]:
        """By title. It is available once the run has ended."""
        assert self._results.end_record
        if self._histories is None:
            attempts = self._attempts.all_attempts
            self._histories = classify_tests(self.baseline, attempts) if self.baseline else {}
        return self._histories

    def is_possibly_new(self, attempt: Attempt) -> bool:
        """Return whether the baseline lacks `attempt`. This is certain once the run has ended."""
        if self._results.end_record:
            return self.histories.get(attempt.title) == "new-test"
        if not (self.baseline and self.baseline.shards and self.baseline.is_complete):
            return False
        return not self.baseline.find_tests(attempt.title)

    def has_failed_on_base(self, attempt: Attempt) -> bool:
        stored_tests = self.baseline.find_tests(attempt.title) if self.baseline else []
        return any(test.outcome == "failed" for _, test in stored_tests)

    def find_baseline_pass(self, attempt: Attempt) -> tuple[BaselineShard, StoredTest] | None:
        stored_tests = self.baseline.find_tests(attempt.title) if self.baseline else []
        has_passed = len(stored_tests) == 1 and stored_tests[0][1].outcome == "passed"
        return stored_tests[0] if has_passed and not attempt.is_interrupted else None

    def find_retry(self, attempt: Attempt) -> Attempt | None:
        """Return the next attempt of the same test, if one has started."""
        for later in self._attempts.all_attempts[self._indexed_count :]:
            latest = self._latest_attempts.get(later.test_key)
            if latest and later.number > latest.number:
                self._retries[latest] = later
            self._latest_attempts[later.test_key] = later
            self._indexed_count += 1
        return self._retries.get(attempt)

    def find_causes_in_pass(self, attempt: Attempt) -> set[CauseFingerprint]:
        """Return those causes of `attempt` that the same test also had when it passed."""
        retry = self.find_retry(attempt)
        while retry and retry.status == "failed":
            retry = self.find_retry(retry)
        causes = attempt.details.index_causes()
        if retry and retry.status == "passed":
            return causes.keys() & retry.details.index_causes().keys()
        if not (baseline_pass := self.find_baseline_pass(attempt)):
            return set()
        shard, test = baseline_pass
        hash_cause = shard.index.digest_scheme.hash_cause
        return {key for key, cause in causes.items() if hash_cause(cause) in test.cause_digests}

    def find_common_causes(self, attempt: Attempt) -> set[CauseFingerprint]:
        """Return the causes that earlier passing tests had, or that this test had when it passed."""
        common = self._attempts.collect_common_fingerprints(attempt.details_cutoff_t)
        return common | self.find_causes_in_pass(attempt)
