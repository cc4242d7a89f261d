"""Compares failures with a baseline: `noise` counts false differences, and `wait` times five
failures.
"""

import itertools
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support import FIXTURES, NODE_MODULES, CliRunner, RunResult

PLAYWRIGHT = f"{NODE_MODULES}/.bin/playwright test"


def record_suite(
    cli_runner: CliRunner, commit: str, title_pattern: str, *flags: object, copy_count: int = 0
) -> RunResult:
    browser = shutil.which("chromium-headless-shell") or ""
    script = f"{PLAYWRIGHT} -g '{title_pattern}'; status=$?; touch ended; exit $status"
    env = {"COMMIT": commit, "CHROMIUM": browser, "COPIES": str(copy_count)}
    return cli_runner.run(["sh", "-c", script], *flags, env=env)


def get_differing_steps(
    cli_runner: CliRunner, run: RunResult, baseline_run: RunResult
) -> dict[str, str | None]:
    """Compare `run` with `baseline_run`, and return the first differing step of each test, by name."""
    chapters = cli_runner("render", run.directory, "--baseline", baseline_run.directory).chapters
    compared_chapters = (
        chapter for chapter in chapters if chapter.get("versus", {}).get("against") == "base"
    )
    return {
        chapter["title"].split()[-1]: chapter["versus"].get("step") for chapter in compared_chapters
    }


def count_false_differences(cli_runner: CliRunner) -> None:
    """Compare each of 4 failing runs with each of 5 passing runs of an app with a clock and a
    spinner.
    """
    baseline_runs = [record_suite(cli_runner, "base", "pays|refunds|ships") for _ in range(5)]
    unchanged_runs = [
        record_suite(cli_runner, "same", "pays|refunds|ships", "--keep-take") for _ in range(4)
    ]
    reported_steps = [
        step
        for pair in itertools.product(unchanged_runs, baseline_runs)
        for step in get_differing_steps(cli_runner, *pair).values()
    ]
    print(
        f"| Unchanged app | {sum(map(bool, reported_steps))} differences in {len(reported_steps)} comparisons |"
    )
    changed_run = record_suite(cli_runner, "change", "pays|refunds", "--keep-take")
    expected_steps = {"pays": "Click button Pay", "refunds": "Click button Find"}
    results = [
        (expected_steps[title], step)
        for baseline_run in baseline_runs
        for title, step in get_differing_steps(cli_runner, changed_run, baseline_run).items()
    ]
    correct_count, unreported_count = (
        sum(expected == actual for expected, actual in results),
        sum(step is None for _, step in results),
    )
    print(
        f"| Changed app | {correct_count} correct, {unreported_count} with no step reported, of {len(results)} |"
    )


def measure_finalization(cli_runner: CliRunner) -> None:
    baseline_run = record_suite(cli_runner, "base", "copy", copy_count=5)
    for flags in [(), ("--baseline", baseline_run.directory)] * 3:
        initial_cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run = record_suite(cli_runner, "change", "copy", *flags, copy_count=5)
        finalization_s = time.time() - (cli_runner.directory / "ended").stat().st_mtime
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - initial_cpu_s
        comparison_count = sum("versus" in chapter for chapter in run.chapters)
        print(
            f"| {comparison_count} comparisons | {finalization_s:.2f} s of wait | {cpu_s:.1f} s of CPU |",
            flush=True,
        )


with tempfile.TemporaryDirectory() as directory:
    app_directory = Path(shutil.copytree(FIXTURES / "two_commits", Path(directory, "app")))
    {"noise": count_false_differences, "wait": measure_finalization}[sys.argv[1]](
        CliRunner(app_directory)
    )
