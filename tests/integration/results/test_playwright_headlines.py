"""Headlines of the failure messages that the installed Playwright produces."""

import json
import os
import shutil
import subprocess

from support import NODE_MODULES, ROOT

from testcam.results.events import junit
from testcam.results.messages import build_headline, parse_stack_frames
from testcam.scrub import Scrubber

FIXTURES = ROOT / "tests/unit/results/messages/fixtures"
HEADLINES = json.loads((FIXTURES / "headlines.json").read_text())
scrub_message = Scrubber({}).scrub_message


def test_installed_playwright_gives_the_same_headlines_through_reporter_and_junit(tmp_path):
    shutil.copytree(FIXTURES / "suites", tmp_path, dirs_exist_ok=True)
    # Only the failing call may time out, however busy the machine is.
    config = tmp_path / "playwright.config.js"
    config.write_text(config.read_text().replace("actionTimeout: 1200", "actionTimeout: 0"))
    names = ["strict", "equal", "fill number"]
    browser = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    arguments = ["test", "-g", f"js ({'|'.join(names)})$", "--reporter", "./reporter.js,junit"]
    process = subprocess.run(
        [NODE_MODULES / ".bin/playwright", *arguments],
        cwd=tmp_path,
        env=os.environ | {"BROWSER": browser, "NODE_PATH": str(NODE_MODULES)},
        capture_output=True,
    )
    (tmp_path / "report.xml").write_bytes(process.stdout)
    junit_messages = {
        result.name: result.message for result in junit.read_report(tmp_path / "report.xml", 0, 1)
    }
    expected_headlines = {name: HEADLINES["playwright-1.66"][name] for name in names}
    for messages in (json.loads((tmp_path / "messages.json").read_text()), junit_messages):
        assert {
            name: build_headline(scrub_message(text)) for name, text in messages.items()
        } == expected_headlines
        assert "walnut" not in scrub_message(messages["fill number"])
    assert parse_stack_frames(scrub_message(junit_messages["strict"]))[0][0].endswith(
        "/desk.spec.js"
    )
