import random

import pytest

from testcam.capture.redaction.policy import (
    DISPLAY_LAG_S,
    RedactionPolicy,
    RedactionState,
    ScanResult,
    Verdict,
)
from testcam.options.table import Options
from testcam.timeouts import PAGE_SCAN_TIMEOUT_S


class Clock:
    t = 0.0

    def __call__(self):
        return self.t


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def policy(clock):
    return RedactionPolicy.from_page_options(Options(), clock)


def run_scan(policy, clock, start_t, result=ScanResult.CLEAN, duration_s=0.01):
    clock.t = start_t
    scan = policy.begin_scan()
    clock.t += duration_s
    policy.finish_scan(scan, result)


def get_verdicts(policy, *times):
    return [policy.get_verdict(t).name for t in times]


def test_a_frame_is_stored_only_after_a_scan_that_started_later(policy, clock):
    assert policy.get_verdict(0) is Verdict.WAIT
    run_scan(policy, clock, 1, duration_s=0.2)
    assert get_verdicts(policy, 0, 1, 1.1) == ["STORE", "STORE", "WAIT"]


@pytest.mark.parametrize(
    ("result", "expected_state"),
    [
        (ScanResult.SENSITIVE, RedactionState.SENSITIVE),
        (ScanResult.DIALOG_OPEN, RedactionState.DIALOG_OPEN),
        (ScanResult.TIMED_OUT, RedactionState.UNVERIFIED),
    ],
)
def test_a_failed_scan_withholds_frames_until_after_a_clean_one(
    policy, clock, result, expected_state
):
    run_scan(policy, clock, 1)
    run_scan(policy, clock, 1.5, result)
    assert policy.state is expected_state
    run_scan(policy, clock, 2)
    run_scan(policy, clock, 2.5)
    assert get_verdicts(policy, 0.5, 1.2, 1.8, 2.2) == ["STORE", "WITHHOLD", "WITHHOLD", "STORE"]


def test_an_incomplete_scan_leaves_frames_waiting(policy, clock):
    run_scan(policy, clock, 1, ScanResult.INCOMPLETE)
    assert policy.get_verdict(0.5) is Verdict.WAIT


def test_a_scan_that_answers_late_verifies_nothing(policy, clock):
    run_scan(policy, clock, 1, duration_s=PAGE_SCAN_TIMEOUT_S + 1)
    assert get_verdicts(policy, 0.5, 1) == ["WITHHOLD", "WITHHOLD"]


def test_a_scan_of_the_next_document_does_not_verify_the_previous_one(policy, clock):
    clock.t = 1
    policy.discard_unverified_frames()
    run_scan(policy, clock, 1.5)
    assert get_verdicts(policy, 0.9, 1.1) == ["WITHHOLD", "STORE"]


def test_sensitive_content_voids_a_scan_in_progress(policy):
    scan = policy.begin_scan()
    policy.on_sensitive_content()
    policy.finish_scan(scan, ScanResult.CLEAN)
    assert (policy.state, policy.get_verdict(0)) == (RedactionState.SENSITIVE, Verdict.WITHHOLD)


def test_windows_start_unverified_and_stay_sensitive_while_the_display_lags(clock):
    policy = RedactionPolicy.from_window_options(Options(), clock)
    assert policy.get_verdict(0) is Verdict.WITHHOLD
    policy.on_sensitive_content()
    run_scan(policy, clock, DISPLAY_LAG_S - 0.1)
    assert policy.state is RedactionState.SENSITIVE
    run_scan(policy, clock, DISPLAY_LAG_S + 0.1)
    assert policy.state is RedactionState.SCANNING


def test_no_scan_ends_the_blocked_state(policy, clock):
    policy.block_capture()
    for start_t in (1, 2):
        run_scan(policy, clock, start_t)
    assert (policy.state, policy.get_verdict(1.5)) == (RedactionState.BLOCKED, Verdict.WITHHOLD)


@pytest.mark.parametrize(
    ("create_policy", "options", "expected"),
    [
        (RedactionPolicy.from_page_options, Options(auto_mask=False), Verdict.STORE),
        (RedactionPolicy.from_window_options, Options(auto_mask=False), Verdict.STORE),
        (RedactionPolicy.from_unattached_options, Options(), Verdict.STORE_AFTER_OCR),
        (RedactionPolicy.from_unattached_options, Options(mask_selector=("p",)), Verdict.WITHHOLD),
    ],
)
def test_states_that_follow_from_the_options_ignore_page_events(
    clock, create_policy, options, expected
):
    policy = create_policy(options, clock)
    policy.on_unknown_content()
    assert policy.get_verdict(0) is expected


@pytest.mark.parametrize("seed", range(20))
def test_a_stored_frame_always_has_a_clean_scan_with_no_event_in_between(policy, clock, seed):
    rng = random.Random(seed)
    event_times, clean_scans, scans_in_progress = [], [], []
    for _ in range(120):
        clock.t += rng.uniform(0.001, 0.2)
        choice = rng.random()
        if choice < 0.4:
            scans_in_progress.append(policy.begin_scan())
        elif choice < 0.85 and scans_in_progress:
            scan = scans_in_progress.pop(rng.randrange(len(scans_in_progress)))
            policy.finish_scan(scan, ScanResult.CLEAN)
            clean_scans.append((scan.start_t, clock.t))
        elif choice > 0.9:
            event_times.append(clock.t)
            events = policy.on_sensitive_content, policy.on_unknown_content
            rng.choice([*events, policy.discard_unverified_frames])()
    frame_times = [rng.uniform(0, clock.t) for _ in range(300)]
    stored_times = [t for t in frame_times if policy.get_verdict(t) is Verdict.STORE]
    assert stored_times
    for t in stored_times:
        assert any(
            t <= start_t <= end_t <= t + PAGE_SCAN_TIMEOUT_S
            and not any(t < event_t < end_t for event_t in event_times)
            for start_t, end_t in clean_scans
        )
