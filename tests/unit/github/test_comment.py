"""Tests the text of the comment and the annotations, from manifests that are built in memory."""

import functools
import random
import re

import msgspec
import pytest
from manifest_builders import COMMIT, make_failure, make_manifest
from markdown_it import MarkdownIt

from testcam.github import markdown
from testcam.github.annotations import annotate_failures
from testcam.github.comment_state import decode_state
from testcam.github.context import WorkflowContext
from testcam.github.publish import PublishSettings, publish_runs
from testcam.github.run_summary import ArtifactLinks, RunToPublish, summarize_manifest
from testcam.manifest import Cause, Location, Step

REPOSITORY_URL = "https://gh/acme/shop"
LINKS = ArtifactLinks("https://gh/report", "https://gh/video", "https://gh/zip", "2027-04-02")


def summarize_manifests(*manifests):
    return [
        summarize_manifest(manifest, f"{index}", f"job {index}", LINKS)
        for index, manifest in enumerate(manifests)
    ]


def render_text(*manifests):
    return markdown.render_visible_text(summarize_manifests(*manifests), REPOSITORY_URL)


@pytest.fixture
def list_annotations(monkeypatch, capfd):
    """A function that returns the workflow commands that are emitted for its manifests."""
    monkeypatch.setenv("GITHUB_ACTIONS", "true")

    def list_annotations(*manifests):
        annotate_failures(summarize_manifests(*manifests))
        return capfd.readouterr().err.splitlines()

    return list_annotations


def test_a_failure_is_described_without_images():
    assert render_text(make_manifest(make_failure(), make_failure(attempt=2))).split("\n\n")[
        2:-1
    ] == [
        "#### ❌\xa0`assigns a ticket` · failed 2 times · [`desk (new).spec.js:17`]"
        f"({REPOSITORY_URL}/blob/{COMMIT}/e2e/desk%20%28new%29.spec.js#L17)",
        '**`Expected "Assigned" in the status, got ""`**',
        "- 2 s earlier: `503 /api/assign`",
        "`Sign in` → `Click button Assign` → ❌\xa0`Expect text`",
        "[▶ Watch](https://gh/report#f=0&r=0&t=2.5)",
    ]


def test_three_causes_are_shown_with_the_common_one_last():
    causes = [
        Cause("request", "404 /favicon.ico", before_s=9, common=True),
        Cause("exception", "TypeError: x", before_s=0.4, count=1200),
        Cause("dialog", "Sure?"),
        Cause("console", "Fourth", common=True),
    ]
    assert re.findall("^- (.*)", render_text(make_manifest(make_failure(causes=causes))), re.M) == [
        "0.4 s earlier: uncaught `TypeError: x` ×1,200",
        "Just before: dialog `Sure?`",
        "9 s earlier: `404 /favicon.ico` (also in passing tests)",
    ]


def test_texts_that_differ_only_in_spaces_stay_different():
    headline = 'Expected "a  b\xa0c", got "a b c"'
    html = MarkdownIt().render(render_text(make_manifest(make_failure(headline=headline))))
    assert headline.replace('"', "&quot;") in html


def make_related_failures(count):
    """Return `count` failures whose causes differ only in an id."""
    return [
        make_failure(
            f"test {index}",
            headline=f"Why {index}",
            causes=[Cause("request", f"500 /api/orders/{index}")],
        )
        for index in range(count)
    ]


def test_forty_failures_with_one_cause_are_one_entry_and_hide_no_other(list_annotations):
    manifest = make_manifest(*make_related_failures(40), make_failure("alone"))
    body = render_text(manifest)

    assert (
        "#### ❌\xa040 tests failed after `500 /api/orders/…`" in body and body.count("####") == 2
    )
    assert "#f=40&" in body and "`Why 10`" in body and "- 29 more, in the report" in body
    titles = [re.search("title=(.*?)::", line)[1] for line in list_annotations(manifest)]
    assert titles[:3] == ["test 0", "alone", "test 1"] and len(titles) == 10


def test_a_cause_that_several_shards_share_is_expanded_once():
    body = render_text(
        make_manifest(*make_related_failures(3)), make_manifest(*make_related_failures(2))
    )
    assert re.sub("<details>.*?</details>", "", body, flags=re.S).count("Click button") == 1
    assert "2 tests failed after" in body


def test_an_annotation_has_the_tests_file_and_line(list_annotations):
    assert list_annotations(
        make_manifest(make_failure("a: b", location=Location("e2e/a,b.js", 17)))
    ) == [
        '::error file=e2e/a%2Cb.js,line=17,title=a%3A b::Expected "Assigned" in the status, got ""'
        "%0A2 s earlier: 503 /api/assign"
    ]


def test_cancelled_runs_are_not_failures_and_go_below_the_real_one(list_annotations):
    cancelled = make_manifest(make_failure("hung", interrupted=True), cancelled=True)
    manifests = [cancelled, cancelled, make_manifest(make_failure("real")), cancelled]
    body = render_text(*manifests)
    assert body.startswith("### ❌ Failed at abc1234: 1 of 4 runs failed, 3 cancelled")
    assert body.index("`real`") < body.index("<summary>⏹️ 3 cancelled runs") < body.index("`hung`")
    assert len(list_annotations(*manifests)) == 1


def test_a_timeout_alone_shows_the_test_that_hung():
    body = render_text(make_manifest(make_failure("hung", interrupted=True), cancelled=True))
    assert body.startswith("### ⏹️ Cancelled at abc1234: 1 stopped") and "<details>" not in body
    assert "#### ⏹️\xa0`hung` · stopped by the cancel" in body


def test_property_no_field_of_a_manifest_escapes_its_code_span(list_annotations):
    rng = random.Random(3)
    fragments = [*"`\n\r\\[]()<>*|/ \u202e", "``", "@evil", "<img src=evil>", "](http://evil)"]
    fragments += ["::evil::", markdown.END_MARKER, "<!-- testcam-state:AA -->", "</details>evil"]

    def make_malicious_text():
        return "".join(rng.choices(fragments, k=rng.randrange(8)))

    for _ in range(200):
        cause = Cause(
            "console", make_malicious_text(), before_s=rng.choice([1e308, -1e308, 1]), count=10**30
        )
        chapters = [
            make_failure(
                make_malicious_text() + name,
                headline=make_malicious_text(),
                message=make_malicious_text(),
                location=Location(make_malicious_text(), rng.choice([1, -1, 10**30])),
                steps=[Step(make_malicious_text())],
                earlier_steps=10**30,
                causes=[cause],
                failed_s=rng.choice([1e308, 1.5]),
            )
            for name in "ab"
        ]
        body = markdown.render_comment(
            summarize_manifests(make_manifest(*chapters)), REPOSITORY_URL
        )
        html = MarkdownIt().render(body)
        outside_code = re.sub(r'<code>.*?</code>|href="https://gh/[^"]*"|<!--.*?-->', "", html)
        assert "evil" not in outside_code and markdown.split_section(body) == ("", body, "")
        assert len(decode_state(body)) == 1
        assert [line[:8] for line in list_annotations(make_manifest(*chapters))] == ["::error "] * 2


@functools.cache
def make_large_manifest():
    """Return a manifest of 500 failures with 10,000 steps each, and incompressible text."""
    rng = random.Random(4)

    def make_random_text(length):
        return "".join(map(chr, rng.choices(range(0x1F300, 0x1F5FF), k=length)))

    steps, causes = (
        [
            Step(f"{index} {make_random_text(90) if index > 9990 else ''}")
            for index in range(10_000)
        ],
        {},
    )
    chapters = []
    for index in range(500):
        shared_causes = causes.setdefault(
            index % 25, [Cause("log", make_random_text(500)) for _ in range(5)]
        )
        chapters.append(
            make_failure(
                make_random_text(300),
                headline=make_random_text(400),
                steps=steps,
                causes=shared_causes,
            )
        )
    return make_manifest(*chapters)


@pytest.mark.parametrize("count", [1, 40])
def test_500_failures_of_10000_steps_fit_in_a_comment(count):
    (run_summary,) = summarize_manifests(make_large_manifest())
    runs = [
        msgspec.structs.replace(
            run_summary,
            key=f"{index:010x}",
            links=ArtifactLinks(
                *[f"https://gh/{'x' * 70}{index * 7919}{suffix}" for suffix in "abc"]
            ),
        )
        for index in range(count)
    ]
    body = markdown.render_comment(runs, REPOSITORY_URL)
    assert len(body) <= 65536 and len(decode_state(body)) == count
    assert count > 1 or "9,994 earlier steps" in body


def test_the_largest_matrix_fits_in_a_comment():
    runs = summarize_manifests(*[make_manifest(make_failure())] * 256)
    for index, run_summary in enumerate(runs):
        run_summary.links = ArtifactLinks(
            *[f"https://gh/{'x' * 70}{index * 7919}{suffix}" for suffix in "abc"]
        )
    body = markdown.render_comment(runs, REPOSITORY_URL)
    assert len(body) <= 65536 and len(decode_state(body)) == 256


def test_the_summary_and_the_annotations_are_within_the_runners_limits(
    tmp_path, monkeypatch, capfd
):
    job_summary = tmp_path / "summary"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(job_summary))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    context = WorkflowContext("acme/shop", "https://gh", "", "push", {}, 500, 1, "CI", COMMIT)
    runs = [
        RunToPublish(run_summary, job_summary.parent)
        for run_summary in summarize_manifests(make_large_manifest()) * 30
    ]
    publish_runs(runs, context, PublishSettings(comment_policy="never"))
    lines = capfd.readouterr().err.splitlines()
    assert len(lines) == 10 and max(map(len, lines)) <= 4096
    assert "more failures" in job_summary.read_text() and job_summary.stat().st_size <= 1 << 20
