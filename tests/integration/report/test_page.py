"""The report in real browsers. Each state of the recorded app has its own color."""

import shutil

import msgspec
import pytest
from recording_builder import RecordingBuilder
from report_browsers import LAPTOP_VIEWPORT, PHONE_VIEWPORT
from support import ROOT

from testcam import manifest
from testcam.manifest import Chapter, Location
from testcam.output.failures import list_failed_tests
from testcam.output.report import page as report
from testcam.render import clip_planner
from testcam.storage.journal import CauseEvent, StepEvent

pytestmark = pytest.mark.xdist_group("report")
in_both_browsers = pytest.mark.parametrize("engine", ["chromium", "firefox"])

AXE_PATH = ROOT / "tools/javascript/node_modules/axe-core/axe.min.js"
MARKUP_TEXT = "</script><img src=x onerror=alert(1)> & {{ 7*7 }}"
ERROR_MESSAGE = 'Expected "Paid"\n\n  > 3 |   pay()\n      |   ^'
JENKINS_POLICY = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';"


def add_attempt(builder, title, status, steps, message="", cause=""):
    """Add an attempt with no idle time in it or after it. `steps` maps a title to its result's color."""
    builder.add_mark("start", title).add_frame("white").advance_time(0.05)
    for number, (step, color) in enumerate(steps.items(), 1):
        has_failed = status == "failed" and number == len(steps)
        builder.journal.add_entry(StepEvent(builder.t, step, "runner", has_failed=has_failed))
        builder.advance_time(0.02).add_frame(color).advance_time(0.11)
        if cause and number == 2:
            builder.journal.add_entry(CauseEvent(builder.t - 0.05, "request", cause))
    builder.add_mark("end", title, status, message).advance_time(0.001)


def record_run(run_directory):
    builder = RecordingBuilder(run_directory, size=(480, 270))
    login = {"Open": "green", "Type": "purple", "Save": "white"}
    add_attempt(builder, "t.py::test_login", "passed", login)
    for number, last_color in enumerate(["purple", "red"]):
        steps = {"Open": "green", "Click Pay": "blue", "Expect Paid": last_color}
        add_attempt(builder, "t.py::test_pay", "failed", steps, ERROR_MESSAGE, f"503 /pay/{number}")
    add_attempt(builder, MARKUP_TEXT, "failed", {MARKUP_TEXT: "yellow"}, MARKUP_TEXT)
    steps = {"Open": "green", "Refund": "purple"}
    add_attempt(builder, "t.py::test_refund", "failed", steps, "No money", "503 /pay/7")
    add_attempt(builder, "t.py::test_search", "failed", {"Find": "blue"}, "No rows")
    add_attempt(builder, "t.py::test_search", "passed", {"Find": "green"})
    add_attempt(builder, "parses std::vector", "skipped", {})
    return builder.advance_time(1).render_run(1).directory


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A run with a second recording, whose screen is idle for seconds at a time."""
    run_directory = record_run(tmp_path_factory.mktemp("run"))
    tablet = RecordingBuilder(
        run_directory.parent, (480, 270), trim=False, overlays=False, watermark=False
    )
    for color, duration_s in (("yellow", 3.5), ("blue", 3.5), ("red", 55)):
        tablet.add_frame(color).advance_time(duration_s)
    tablet_directory = tablet.render_run().directory
    screen = manifest.load_manifest(tablet_directory).recordings[0]
    screen.name, screen.video = "tablet", "tablet #2.mp4"
    shutil.copy(tablet_directory / "screen.mp4", run_directory / screen.video)
    run = manifest.load_manifest(run_directory)
    run.recordings.append(screen)
    chapter = list_failed_tests(run)[0].chapter
    chapter.location, chapter.trace = Location("t.py", 3, "pay()"), "results/pay/trace.zip"
    (run_directory / manifest.FILE_NAME).write_bytes(msgspec.json.encode(run))
    report.write_report(run, run_directory)
    return run_directory


@pytest.fixture(scope="module")
def url(run_directory):
    # The report is alone in its directory, as it is in an artifact.
    return shutil.copy(run_directory / "report.html", run_directory.parent / "alone.html").as_uri()


@pytest.fixture
def run_copy(run_directory, tmp_path):
    return shutil.copytree(run_directory, tmp_path / "copy")


def rewrite_report(run_directory, run):
    report.write_report(run, run_directory)
    return (run_directory / "report.html").as_uri()


def get_title(tab):
    return tab.query_visible("article h2", "e.lastChild.textContent.trim()")[0]


def get_current_step(tab):
    return tab.query_visible(".timeline-items [aria-current] > span", "e.innerText.split('\\n')[0]")


def get_fragment(tab):
    return tab.evaluate_script("location.hash")


def wait_until_paused(tab):
    tab.wait_for_value(lambda: tab.query_visible("#play"), ["Play"])


def test_a_failure_is_listed_once_under_its_cause_with_all_its_details(open_tab, url):
    tab = open_tab(url)
    assert tab.query_visible("#failures b") == [
        "test_pay",
        "test_refund",
        MARKUP_TEXT,
        "test_search",
    ]
    assert tab.query_visible("#failures .shared-cause h3") == ["2 tests after 503 /pay/…"]
    assert tab.query_visible(".headline") == ['Expected "Paid"']
    assert tab.query_visible(".error", "e.innerText") == [ERROR_MESSAGE]
    assert tab.query_visible(".details code")[:2] + tab.query_visible(".path") == [
        "t.py:3",
        "pay()",
        "results/pay/trace.zip",
    ]
    rows = tab.query_visible(".timeline-items a > span", "e.innerText.split('\\n')[0]")
    assert rows == ["Open", "Click Pay", "503 /pay/1", "Expect Paid"]
    assert (
        len(tab.query_visible(".timeline-items time")) == 4
        and tab.query_visible("#fails", "e.getAttribute('d')")[0]
    )
    tab.click_element("#failures a", "onerror")
    assert {get_title(tab), *tab.query_visible(".error"), *get_current_step(tab)} == {MARKUP_TEXT}
    assert tab.evaluate_script("document.images.length") == 0
    assert [r for r in tab.requests if not r.startswith(("data:", "blob:"))] == [url]


@in_both_browsers
def test_every_link_shows_its_own_frame(open_tab, url, run_directory):
    run = manifest.load_manifest(run_directory)
    links = [test.fragment for test in list_failed_tests(run)]
    tab = open_tab(url + links[1])
    tab.wait_for_color("yellow")
    for link, color in zip(links, ["red", "yellow", "purple", "blue"], strict=True):
        tab.load_url(url + link)
        tab.wait_for_color(color)
    starts = [chapter.start_s for chapter in run.recordings[0].chapters]
    for start in starts[2:5]:
        tab.load_url(f"{url}#r=0&t={start}")
        tab.wait_for_color("white")
        tab.load_url(f"{url}#r=0&t={start - 0.001}")
        tab.wait_for_value(lambda: tab.get_video_color() in ("purple", "red", "yellow"), True)
    tab.load_url(f"{url}#f=99&r=x&t=NaN")
    tab.wait_for_color("red")
    tab.click_element(".tabs a", "Attempt 1")
    tab.wait_for_color("purple")
    tab.click_element(".timeline-items a", "Open")
    tab.wait_for_color("green")
    tab.click_element("#recording-link")
    tab.wait_for_color("purple")
    assert get_title(tab) == "Whole recording"


@in_both_browsers
def test_a_step_shows_its_result_and_is_highlighted_as_the_clip_plays(open_tab, url):
    tab = open_tab(url)
    tab.click_element(".timeline-items a", "Click Pay")
    tab.wait_for_color("blue")
    assert (get_current_step(tab), get_fragment(tab)) == (["Click Pay"], "#f=0&s=1")
    tab.press_keys("[")
    tab.wait_for_color("green")
    tab.press_keys("+", "+", "Space")
    tab.wait_for_value(lambda: get_current_step(tab), ["Expect Paid"])
    tab.wait_for_color("red")


@in_both_browsers
def test_a_passing_test_plays_step_by_step_and_stops_at_its_end(open_tab, url):
    tab = open_tab(url)
    # The page itself samples the frame after each seek, since polling from here could miss one.
    tab.evaluate_script("""void (() => {
      const context = document.createElement('canvas').getContext('2d');
      window.colorsByStep = new Map();
      document.querySelector('#video').addEventListener('seeked', ({target}) => {
        context.drawImage(target, 200, 150, 1, 1, 0, 0, 1, 1);
        const step = document.querySelector('.open .timeline-items [aria-current] > span').innerText;
        colorsByStep.set(step, [...context.getImageData(0, 0, 1, 1).data].slice(0, 3).map(v => +(v > 64)).join(''));
      });
    })()""")
    tab.press_keys("+", "+")
    tab.click_element("#chapters a", "test_login")
    tab.wait_for_value(lambda: get_current_step(tab), ["Save"])
    wait_until_paused(tab)
    tab.wait_for_color("white")
    assert tab.evaluate_script("[...colorsByStep].slice(-3)") == [
        ["Open", "010"],
        ["Type", "101"],
        ["Save", "111"],
    ]
    tab.click_element(".timeline-items a", "Type")
    tab.wait_for_color("purple")
    tab.press_keys("ArrowRight", ".")
    tab.wait_for_color("white")


def test_a_step_without_a_frame_says_so_and_is_no_link(open_tab, run_copy):
    run = manifest.load_manifest(run_copy)
    chapters = (chapter for recording in run.recordings for chapter in recording.chapters)
    login = next(chapter for chapter in chapters if chapter.title.endswith("test_login"))
    next(step for step in login.steps if step.title == "Type").result_s = None
    tab = open_tab(rewrite_report(run_copy, run))
    tab.click_element("#chapters a", "test_login")
    unlinked = tab.query_visible(".timeline-items a:not([href])", "e.textContent")
    assert unlinked == ["Typeno frame"]


@in_both_browsers
def test_a_frame_step_goes_to_the_next_frame_that_differs(open_tab, url):
    tab = open_tab(url + "#r=1&t=0")
    tab.press_keys(".")
    tab.wait_for_color("blue")
    tab.press_keys(".")
    tab.wait_for_color("red")
    tab.press_keys(",", ",")
    tab.wait_for_color("yellow")


@in_both_browsers
def test_the_keyboard_alone_reaches_everything(open_tab, url):
    tab = open_tab(url + "#f=2")
    tab.press_keys("n")
    tab.wait_for_color("yellow")
    assert tab.evaluate_script("document.activeElement.matches('.open h2')")
    tab.press_keys("p", "p", "Tab", "Enter")
    tab.wait_for_color("purple")
    assert get_fragment(tab) == "#f=0&a=0"
    tab.press_keys("/", "n", "k")
    assert (get_title(tab), tab.query_visible("#matches")) == (
        "test_pay",
        ["No test matches these filters."],
    )
    tab.press_keys("Escape", "n")
    assert get_title(tab) == "test_refund"
    for selector in ("#seek", "#speed", "#play", ".open .timeline-items"):
        previous_title = get_title(tab)
        tab.evaluate_script(
            f"[...document.querySelectorAll('{selector}')].find(e => e.offsetParent).focus()"
        )
        tab.press_keys("n")
        assert get_title(tab) != previous_title


def test_next_and_previous_start_from_the_position_in_the_recording(open_tab, url, run_directory):
    refund = list_failed_tests(manifest.load_manifest(run_directory))[2].chapter
    for key, color, name in (("n", "purple", "test_refund"), ("p", "yellow", MARKUP_TEXT)):
        tab = open_tab(f"{url}#r=0&t={refund.start_s}")
        tab.press_keys(key)
        tab.wait_for_color(color)
        assert get_title(tab) == name


def test_space_does_not_start_a_video_outside_the_window(open_tab, url):
    tab = open_tab(url, PHONE_VIEWPORT)
    tab.evaluate_script("scrollTo(0, 1e4)")
    tab.press_keys("Space")
    assert (tab.query_visible("#play"), tab.query_visible("#video", "e.played.length")) == (
        ["Play"],
        [0],
    )
    tab.click_element("#failures a", "test_refund")
    assert (
        0
        <= tab.evaluate_script("document.querySelector('.open h2').getBoundingClientRect().top")
        < 400
    )
    tab.press_keys("Space")
    tab.wait_for_value(lambda: tab.query_visible("#video", "e.played.length"), [1])


def test_title_and_status_are_separate_filters(open_tab, url):
    tab = open_tab(url)
    assert tab.query_visible("#chapters a:not([href]) b") == ["parses std::vector"]
    tab.press_keys("/", *"T.PY::test_")
    assert tab.query_visible("#chapters b") == [
        "test_login",
        "test_pay",
        "test_refund",
        "test_search",
    ]
    tab.press_keys("Tab", "ArrowDown")
    assert tab.query_visible("#chapters b") == ["test_pay", "test_refund"]
    tab.press_keys("ArrowDown")
    assert tab.query_visible("#chapters b") == ["test_search"]
    tab.press_keys("p")
    assert (tab.query_visible("#chapters b"), get_title(tab)) == (["test_login"], "test_pay")
    tab.press_keys("n")
    assert get_title(tab) == "test_refund"
    tab.evaluate_script("document.querySelector('#status').focus()")
    tab.press_keys("f", "l")
    assert (tab.query_visible("#chapters b"), tab.query_visible("#link-field")) == (
        ["test_search"],
        [],
    )


@in_both_browsers
def test_back_returns_to_the_same_frame_and_controls(open_tab, url, run_directory):
    tab = open_tab(url)
    tab.click_element(".timeline-items a", "Click Pay")
    tab.press_keys("+", "n")
    tab.wait_for_color("purple")
    assert get_fragment(tab) == "#f=2"
    tab.press_keys("+")
    tab.evaluate_script("history.back()")
    tab.wait_for_color("blue")
    assert (get_title(tab), tab.query_visible("#speed", "e.value")) == ("test_pay", ["1.5"])
    tab.press_keys("/", "p", "a", "Escape", "[")
    tab.wait_for_value(lambda: get_fragment(tab), "#f=0&s=0")
    tab.load_url((run_directory / "screen.png").as_uri())
    tab.evaluate_script("void setTimeout(() => history.back())")
    tab.wait_for_value(tab.get_url, url + "#f=0&s=0")
    tab.wait_for_value(lambda: tab.query_visible("#chapters b"), ["parses std::vector", "test_pay"])
    tab.wait_for_color("green")
    tab.press_keys("Space")
    tab.wait_for_value(lambda: tab.query_visible("#video", "e.playbackRate"), [1.5])


def test_the_link_is_shown_without_a_clipboard_and_the_timecode_rounds_down(open_tab, url):
    tab = open_tab(url + "#r=1&t=59.97")
    assert tab.query_visible("#clock")[0].startswith("0:59.9 / 1:0")
    assert "1 min 02 s of real time" in tab.query_visible("#recording .metadata")[-1]
    tab.evaluate_script("void Object.defineProperty(navigator, 'clipboard', {})")
    tab.press_keys("ArrowLeft", "l")
    tab.wait_for_value(
        lambda: tab.query_visible("#link-field:focus", "e.value"), [url + "#r=1&t=57.97"]
    )


@in_both_browsers
def test_full_screen_persists_after_a_click_and_a_change_of_recording(open_tab, url):
    tab = open_tab(url + "#r=0&t=0")

    def is_player_full_screen():
        return tab.evaluate_script(
            "document.fullscreenElement?.contains(document.querySelector('#video'))"
        )

    tab.press_keys("f")
    tab.wait_for_value(is_player_full_screen, True)
    tab.click_element("#viewport")
    tab.click_element(".tabs a", "tablet")
    tab.wait_for_color("yellow")
    tab.press_keys("p")
    tab.wait_for_color("blue")
    assert is_player_full_screen()
    tab.press_keys("f")
    tab.wait_for_value(is_player_full_screen, None)


@in_both_browsers
def test_videos_that_do_not_fit_play_from_their_files(
    open_tab, serve_report, run_copy, monkeypatch
):
    run = manifest.load_manifest(run_copy)
    first_failure = list_failed_tests(run)[0].chapter
    monkeypatch.setattr(
        report, "MAX_EMBEDDED_BYTES", (run_copy / first_failure.clip).stat().st_size
    )
    tab = open_tab(rewrite_report(run_copy, run) + "#r=1&t=4")
    assert (run_copy / "report.html").read_text().count("data:video/mp4") == 1
    tab.wait_for_color("blue")
    tab.click_element("#failures a", "test_refund")
    tab.wait_for_color("purple")
    tab.click_element(".timeline-items a", "Open")
    tab.wait_for_color("green")
    (run_copy / "screen.mp4").unlink()
    tab.click_element("#recording-link")
    tab.wait_for_value(lambda: tab.query_visible("#unplayable a"), ["screen.mp4"])
    assert tab.get_video_color() == "black"
    # This server does not support range requests. It gets a new tab, since Firefox can report a
    # navigation that changes the tab's process as complete too early.
    open_tab(serve_report(run_copy, "img-src *") + "#r=1&t=4").wait_for_color("blue")


def test_a_failure_over_the_clip_limit_plays_from_the_recording(open_tab, tmp_path, monkeypatch):
    monkeypatch.setattr(clip_planner, "MAX_CLIPS", 0)
    tab = open_tab((record_run(tmp_path) / "report.html").as_uri())
    tab.wait_for_color("red")
    tab.click_element(".timeline-items a", "Click Pay")
    tab.wait_for_color("blue")


def test_a_failure_that_no_frame_shows_gets_no_video(open_tab, tmp_path):
    builder = (
        RecordingBuilder(tmp_path).add_mark("start", "before").add_frame("green").advance_time(1)
    )
    builder.add_mark("end", "before", "passed").add_frame("green", content=None).advance_time(1)
    builder.add_mark("start", "api").advance_time(1)
    builder.add_mark("end", "api", "failed", "No route").advance_time(1)
    tab = open_tab(
        (builder.add_frame("blue").advance_time(1).render_run(1).directory / "report.html").as_uri()
    )
    assert (tab.query_visible(".error"), tab.query_visible("video")) == (["No route"], [])


@pytest.mark.parametrize(
    ("engine", "policy"), [("chromium", None), ("chromium", "sandbox"), ("firefox", "sandbox")]
)
def test_without_scripts_all_content_is_visible_and_every_link_has_a_target(
    open_tab, serve_report, run_directory, policy
):
    url = (
        serve_report(run_directory, policy) if policy else (run_directory / "report.html").as_uri()
    )
    link = list_failed_tests(manifest.load_manifest(run_directory))[2].fragment
    tab = open_tab(url + link, PHONE_VIEWPORT, has_scripts=bool(policy))
    assert tab.query_visible(":target", "e.closest('article').id") == ["f=2"]
    assert (len(tab.query_visible(".error")), len(tab.query_visible("#chapters li"))) == (5, 6)
    assert tab.query_visible("button, input, select") == []
    targets = tab.query_visible(
        'a[href^="#"]', "!!document.getElementById(e.getAttribute('href').slice(1))"
    )
    assert len(targets) > 10 and all(targets)
    clip = '[id="f=0&a=1"] video'
    assert tab.evaluate_script(f"document.querySelector('{clip}').poster").startswith("data:image")
    tab.evaluate_script(f"document.querySelector('{clip}').focus()")
    tab.press_keys("Space")
    tab.wait_for_value(lambda: tab.query_visible(clip, "e.played.length"), [1])
    assert tab.evaluate_script("document.documentElement.scrollWidth") <= PHONE_VIEWPORT[0]


@in_both_browsers
def test_under_jenkinss_policy_each_video_has_a_link_to_its_file(
    open_tab, serve_report, run_directory
):
    tab = open_tab(serve_report(run_directory, JENKINS_POLICY))
    files = tab.query_visible("figure a", "decodeURIComponent(e.pathname.slice(1))")
    clips = [
        chapter.clip for chapter in manifest.load_manifest(run_directory).recordings[0].chapters
    ]
    clips += ["clips/test_search-retry-versus.mp4"]
    assert sorted(files) == sorted([*filter(None, clips), "screen.mp4", "tablet #2.mp4"])
    assert (len(tab.query_visible("#chapters li")), tab.query_visible("button, input, select")) == (
        6,
        [],
    )


@in_both_browsers
def test_it_works_in_a_sandbox_that_allows_scripts(open_tab, serve_report, run_directory):
    tab = open_tab(serve_report(run_directory, "sandbox allow-scripts"))
    tab.press_keys("n")
    tab.wait_for_color("purple")
    assert get_fragment(tab) == "#f=2"
    tab = open_tab(serve_report(run_directory, "media-src 'none'"))
    tab.wait_for_value(lambda: tab.query_visible("#unplayable a"), ["clips/test_pay-2.mp4"])
    tab.wait_for_color("red")


@pytest.mark.parametrize(
    ("engine", "viewport", "is_dark"),
    [
        ("chromium", PHONE_VIEWPORT, True),
        ("chromium", LAPTOP_VIEWPORT, False),
        ("firefox", PHONE_VIEWPORT, True),
    ],
)
def test_it_passes_axe_and_fits_its_screen(open_tab, url, viewport, is_dark):
    tab = open_tab(url, viewport, is_dark)
    assert (max(tab.get_pixel(2, 2)) < 40) == is_dark
    tab.evaluate_script(f"(() => {{ {AXE_PATH.read_text()}\n }})()")
    run_axe = "axe.run({preload: false, resultTypes: ['violations']})"
    for view in ("#f=0", "#test=2&s=1", "#r=0&t=1"):
        tab.load_url(url + view)
        violations = tab.evaluate_script(
            f"{run_axe}.then(r => r.violations.map(v => [v.id, v.nodes[0].html]))"
        )
        assert violations == []
        assert tab.evaluate_script("document.documentElement.scrollWidth") <= viewport[0]
        if viewport == PHONE_VIEWPORT:
            html_if_too_small = "Math.min(e.offsetWidth, e.offsetHeight) < 44 && e.outerHTML"
            assert set(
                tab.query_visible("a[href], button, input, select, summary", html_if_too_small)
            ) == {False}


def test_five_thousand_tests_are_listed_in_batches_and_keep_every_error(open_tab, run_copy):
    run = manifest.load_manifest(run_copy)
    run.unplaced = [
        Chapter(f"case {n}", "passed" if n % 10 else "failed", 1, message=f"error  {n}")
        for n in range(5000)
    ]
    tab = open_tab(rewrite_report(run_copy, run))
    assert len(tab.query_visible("#chapters li")) == 200
    tab.click_element("#more")
    assert len(tab.query_visible("#chapters li")) == 800
    tab.press_keys("/", *"4990")
    tab.click_element("#chapters a")
    assert (get_title(tab), tab.query_visible(".error", "e.innerText")) == (
        "case 4990",
        ["error  4990"],
    )


def test_a_passed_run_opens_on_its_recording_and_an_empty_run_shows_a_notice(open_tab, tmp_path):
    run_directory = (
        RecordingBuilder(tmp_path).add_frame("green").advance_time(1).render_run().directory
    )
    open_tab((run_directory / "report.html").as_uri()).wait_for_color("green")
    run = manifest.load_manifest(run_directory)
    run.recordings = []
    tab = open_tab(rewrite_report(run_directory, run))
    tab.press_keys("n", "Space", "/", ".")
    assert tab.query_visible("#viewer", "e.innerText") == ["Nothing was recorded."]
