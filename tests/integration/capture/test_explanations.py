"""The comment's text alone explains why a test failed."""

import shutil
import sys

import pytest
from support import FIXTURES, NODE_MODULES, ROOT

#: Not Debian's wrapper script, which chromedriver would end while the browser kept running.
SHELL = shutil.which("chromium-headless-shell", path="/usr/lib/chromium")
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
EXPECTED_REASONS = {
    "request": ['Expected "Assigned" in the status, got "Open"', "`503 /api/assign`"],
    "exception": ["TypeError: Cannot read properties of undefined (reading 'status')"],
    "covered": ['Could not click button "Assign"', 'covered by <div id="cookies"'],
    "disabled": ["Merge", "disabled"],
    "missing": ['button "Export"', "not found"],
    "count": ["Expected 3 matches for link, got 2"],
    "dialog": ["confirm: Close it for good?"],
    "ambiguous": ["matches 2 elements"],
    "offline": ["ERR_CONNECTION_REFUSED /api/close"],
    "value": ['Expected "Normal", got "Low"', "Click the combobox"],
}


@pytest.mark.xdist_group("explanations")
def test_ten_failures_are_each_explained(cli_runner):
    shutil.copytree(ROOT / "examples/desk", cli_runner.directory, dirs_exist_ok=True)
    shutil.copy(FIXTURES / "ten_failures.spec.js", cli_runner.directory / "desk.spec.js")
    command = [NODE_MODULES / ".bin/playwright", "test", "--fully-parallel", "--workers", "2"]
    run = cli_runner.run(command, "--keep-take", env={"CHROMIUM": SHELL})
    entries = cli_runner("publish", "--dry-run", run.directory).stdout.split("#### ")[1:]
    for name, reasons in EXPECTED_REASONS.items():
        (entry,) = (entry for entry in entries if f"› {name}`" in entry)
        assert all(reason in entry for reason in [*reasons, "`desk.spec.js:"]), entry
    request = run.find_chapter("request")
    assert [(step["title"], "failed" in step) for step in request["steps"]] == [
        ("Sign in", False),
        ("Go to /", False),
        ("Fill Email", False),
        ("Fill Password", False),
        ("Click button Sign in", False),
        ("Click link New laptop", False),
        ("Click button Assign", False),
        ("Expect the status to have text", True),
    ]
    assert "toHaveText('Assigned'" in request["location"]["text"]
    assert "causes" not in run.find_chapter("passes") and "(desk.spec.js:" in run.stderr
    for private_text in (b"correct horse", b"agent@example", b"team=support"):
        assert not any(
            private_text in p.read_bytes() for p in run.directory.rglob("*") if p.is_file()
        )


SELENIUM_SUITE = """
import http.server, logging, os, threading, time
from selenium import webdriver

PAGE = b'''<label>Email <input></label><label>Code <input id=pin type=password></label>
<button onclick="fetch(`/save?key=private`); for (let i = 0; i < 5000; i++) console.error(`retry`, i)">Save</button>
<button id=who data-testcam-mask>Ada King</button>'''

class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path.startswith("/cart") else 500)
        self.send_header("Content-Type", "text/html"); self.end_headers(); self.wfile.write(PAGE)

def test_saves(request):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    options = webdriver.ChromeOptions(); options.binary_location = os.environ["CHROMIUM"]
    for flag in ("--headless", "--no-sandbox"): options.add_argument(flag)
    driver = webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver"))
    request.addfinalizer(driver.quit)
    os.system("testcam mark --step 'The browser is up'"); time.sleep(1)
    driver.get(f"http://127.0.0.1:{server.server_port}/cart?session=private")
    driver.find_element("tag name", "input").send_keys("private@example.com")
    (pin := driver.find_element("id", "pin")).send_keys("-".join(["private", "7f3a9c"]))
    driver.find_element("id", "who").click()
    driver.find_element("tag name", "button").click()
    time.sleep(0.5); logging.getLogger("shop").error("no stock")
    raise RuntimeError(pin.get_attribute("value"))
"""


@pytest.mark.parametrize("flags", [[], ["--no-causes"]], ids=["causes", "none"])
def test_the_observer_reports_steps_and_causes_for_a_driver_without_a_hook(cli_runner, flags):
    cli_runner.write_file("test_a.py", SELENIUM_SUITE)
    run = cli_runner.run(
        [*PYTEST, "-p", "no:pytest-qt"], "--keep-take", *flags, env={"CHROMIUM": SHELL}
    )
    chapter = run.find_chapter("test_saves")
    assert [step["title"] for step in chapter["steps"]] == [
        "The browser is up",
        "Go to /cart",
        "Fill Email",
        "Fill Code",
        "Click a hidden element",
        "Click button Save",
    ], run.stdout
    causes = [(cause["kind"], cause["text"]) for cause in chapter.get("causes", [])]
    expected_causes = [
        ("request", "500 /save"),
        ("log", "shop: no stock"),
        ("console", "retry 4999"),
    ]
    assert causes[:3] == ([] if flags else expected_causes) and len(causes) <= 4
    stored = b"".join(path.read_bytes() for path in run.directory.glob("takes/j*"))
    assert len(stored) < 50_000 and b"private" not in stored and b"Ada" not in stored
    assert (b"no stock" in stored) == (not flags)


def test_qt_log_messages_are_causes(cli_runner):
    cli_runner.write_file(
        "test_qt.py",
        "from PySide6.QtCore import qWarning\ndef test_a(qtbot): qWarning('no such slot'); assert 0",
    )
    (cause,) = cli_runner.run(PYTEST).find_chapter("test_a")["causes"]
    assert (cause["kind"], cause["text"]) == ("log", "Qt: no such slot")
