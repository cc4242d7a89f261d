"""The report of a run with a baseline: comparisons, a flaky test and new tests."""

import pytest
from drawn_app import AppRecordingBuilder
from report_browsers import PHONE_VIEWPORT

from testcam import manifest
from testcam.output.failures import list_failed_tests

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A failed run. The directory `green` beside it holds a run that passed."""
    parent = tmp_path_factory.mktemp("comparison")
    builder = AppRecordingBuilder(parent).simulate_payment_test(patch="green")
    baseline = str(builder.simulate_payment_test("flaky").render_run().directory)

    def add_flaky_and_new_tests(builder):
        builder.simulate_payment_test("flaky", is_paid=False)
        builder.simulate_payment_test("flaky", attempt=2)
        return builder.simulate_payment_test("added", patch="blue")

    failed_run = AppRecordingBuilder(parent, baseline=baseline)
    add_flaky_and_new_tests(failed_run.simulate_payment_test(is_paid=False, patch="green"))
    # A new test gets a clip only in a run without a failure.
    passed_run = add_flaky_and_new_tests(AppRecordingBuilder(parent, baseline=baseline))
    passed_run.render_run().directory.rename(parent / "green")
    return failed_run.render_run(1).directory


@pytest.fixture
def url(run_directory):
    return (run_directory / "report.html").as_uri()


def test_the_comments_link_opens_the_comparison_in_the_single_player(open_tab, url):
    tab = open_tab(f"{url}#f=0&r=0&t=1&versus", PHONE_VIEWPORT)

    def get_orientation():
        return tab.query_visible("#video", "Math.sign(e.videoHeight - e.videoWidth)")[0]

    assert tab.query_visible("article .label") == ["passed on the base"]
    assert tab.query_visible(".tabs [aria-current]") == ["Beside the base"]
    assert tab.query_visible(".explanation") == [
        "First differs from its pass after Click button Pay"
    ]
    tab.wait_for_value(get_orientation, 1)
    assert tab.query_visible("canvas") == []
    tab.click_element(".tabs a", "The failure")
    tab.wait_for_value(get_orientation, -1)
    assert len(tab.query_visible("video")) == 1


@pytest.mark.parametrize("engine", ["chromium", "firefox"])
def test_a_laptop_shows_the_two_runs_side_by_side_with_their_steps(open_tab, url):
    tab = open_tab(f"{url}#f=0&versus")

    def get_dominant_channels(y_fraction, *x_fractions):
        x, y, width, height = tab.get_bounding_box("#viewport")
        points = [
            (round(x + width * fraction), round(y + height * y_fraction))
            for fraction in x_fractions
        ]
        return ["rgb"[tab.get_pixel(*point).argmax()] for point in points]

    tab.wait_for_value(lambda: get_dominant_channels(0.05, 0.45, 0.95), ["g", "r"])
    assert tab.get_bounding_box("#viewport")[2] > 900
    assert tab.query_visible(".timeline-items span") == [
        "Go to /",
        "Click button Pay first differs here",
    ]
    assert (
        tab.evaluate_script("document.querySelector('#ticks').getAttribute('d').split('M').length")
        == 3
    )
    tab.press_keys("[")
    assert tab.query_visible(".timeline-items [aria-current] span") == ["Go to /"]
    tab.wait_for_value(lambda: get_dominant_channels(0.85, 0.4, 0.9), ["g", "g"])


def test_every_attempt_view_plays(open_tab, run_directory):
    for directory in (run_directory, run_directory.parent / "green"):
        url = (directory / "report.html").as_uri()
        tab = open_tab(url)
        data = tab.evaluate_script("JSON.parse(document.querySelector('#data').textContent)")
        video_ids = tab.evaluate_script(
            "[...document.querySelectorAll('figure video')].map(e => e.id)"
        )
        assert set(video_ids) == {f"video-{index}" for index in range(len(data["videos"]))}
        for test_index, test in enumerate(data["tests"]):
            for tab_index in range(len(test["views"])):
                tab = open_tab(f"{url}#test={test_index}&a={tab_index}&at=0")
                assert tab.query_visible("#seek", "e.value") == ["0"]
                tab.press_keys("k")
                tab.wait_for_value(
                    lambda tab=tab: tab.query_visible("#seek", "e.value > 0"), [True]
                )
                assert tab.query_visible("#unplayable") == []
    passed_tests = [test for test in data["tests"] if "failureIndex" not in test]
    assert any(test["views"][0].get("hasClip") for test in passed_tests)


def test_without_scripts_each_fragment_targets_its_own_clip(open_tab, url, run_directory):
    tab = open_tab(url, has_scripts=False)
    for fragment in ("#f=1", list_failed_tests(manifest.load_manifest(run_directory))[1].fragment):
        tab.load_url(f"{url}{fragment}&versus")
        link = "document.querySelector(':target').closest('section').querySelector('figure a').text"
        assert tab.evaluate_script(link) == "clips/flaky-retry-versus.mp4"
    tab.load_url((run_directory.parent / "green/report.html").as_uri())
    tab.click_element("#chapters a", "added")
    assert tab.query_visible(":target figure a") == ["clips/added.mp4"]
