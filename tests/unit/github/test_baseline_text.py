"""Tests the comment's text about the baseline and the run's duration."""

import pytest
from manifest_builders import make_compared_run

from testcam.github import markdown
from testcam.github.run_summary import (
    ArtifactLinks,
    summarize_manifest,
)
from testcam.manifest import Manifest, RecordedScreen


def test_the_shard_with_a_regression_comes_first():
    text = markdown.render_visible_text(
        [
            make_compared_run("a", "failed-on-base"),
            make_compared_run("b", None),
            make_compared_run("c"),
        ],
        "",
    )
    assert text.index("`c`") < text.index("`b`") < text.index("`a`")
    assert "**1 newly failing**, 1 already failing." in text


def test_the_branch_name_is_escaped():
    text = markdown.render_visible_text(
        [make_compared_run(history="failed-on-base", branch="@all <img>")], ""
    )
    assert text.count("@all <img>") == text.count("`@all <img>`") == 2


def test_every_failure_is_counted():
    text = markdown.render_visible_text([make_compared_run(unknown_count=3)], "")
    assert "**1 newly failing**, 3 failing with no clear result there." in text


@pytest.mark.parametrize(
    ("durations", "expected"),
    [([(7, 4), (7, 4)], "14 s → 8.0 s in 2 videos"), ([(1.4, 2)], "2.0 s")],
)
def test_the_duration_before_the_cut_is_shown_only_if_it_is_longer(durations, expected):
    screens = [
        RecordedScreen("x11", "a.mp4", "a.png", 2, 2, video_s, wall_s, "finished", [], [])
        for wall_s, video_s in durations
    ]
    assert (
        summarize_manifest(
            Manifest(1, "e2e", 0, [], screens), "", "", ArtifactLinks()
        ).duration_text
        == expected
    )
