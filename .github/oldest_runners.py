"""Records a small suite under the oldest supported release of each test runner.

It needs testcam, uv, npm and Chromium on the PATH. docs/chapters.md states the same versions.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PYTEST, MOCHA, PLAYWRIGHT = "7.0.0", "10.6.0", "1.40.0"

PYTEST_SUITE = """
def test_opens(): pass
def test_pays(): assert False, "declined"
"""
MOCHA_SUITE = """
it('opens', () => {});
it('pays', () => { throw new Error('declined'); });
"""
PLAYWRIGHT_SUITE = f"""
const {{ test, expect }} = require('@playwright/test');
test.use({{ launchOptions: {{ executablePath: {json.dumps(shutil.which("chromium"))}, args: ['--headless=new'] }} }});
test('opens', async ({{ page }}) => {{ await page.setContent('<p>Shop'); }});
test('pays', async ({{ page }}) => {{
  await page.setContent('<body style="background: red"><p>declined');
  await expect(page.locator('p')).toHaveText('paid', {{ timeout: 1000 }});
}});
"""


def check_suite(file_name: str, source: str, install_command: str, test_command: str) -> dict:
    """Record the suite `source` in a new directory, and return the failed test's chapter.

    `install_command` installs the test runner, and `test_command` runs the suite.
    """
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, file_name).write_text(source)
        subprocess.run(
            install_command, shell=True, cwd=directory, check=True, stdout=subprocess.DEVNULL
        )
        process = subprocess.run(["testcam", "run", "--", *test_command.split()], cwd=directory)
        (manifest_path,) = Path(directory).glob("testcam-recordings/*/manifest.json")
        manifest = json.loads(manifest_path.read_text())
    chapters = [
        chapter for recording in manifest["recordings"] for chapter in recording["chapters"]
    ]
    passed, failed = chapters + manifest["unplaced"]
    assert (process.returncode, passed["status"], failed["status"]) == (1, "passed", "failed")
    assert failed["title"].endswith("pays") and "declined" in failed["message"], failed
    return failed


check_suite(
    "test_shop.py",
    PYTEST_SUITE,
    f"uv venv -q -p {sys.executable} env && uv pip install -q -p env pytest=={PYTEST}",
    "env/bin/pytest -q",
)
check_suite(
    "shop.js",
    MOCHA_SUITE,
    f"npm install --prefix . --ignore-scripts mocha@{MOCHA}",
    "npx mocha shop.js",
)
failed_chapter = check_suite(
    "shop.spec.js",
    PLAYWRIGHT_SUITE,
    f"npm install --prefix . --ignore-scripts @playwright/test@{PLAYWRIGHT}",
    "npx playwright test",
)
assert "clip" in failed_chapter, failed_chapter
print(f"pytest {PYTEST}, Mocha {MOCHA} and Playwright {PLAYWRIGHT} are recorded.")
