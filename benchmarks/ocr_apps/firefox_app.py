"""Shows the rows of `layout.json` in Firefox, writes their boxes to `boxes.json`, and scrolls."""

import os
import shutil
import subprocess
from pathlib import Path

directory = Path.cwd()
shutil.copy(Path(__file__).with_name("page.html"), directory)
Path("layout.js").write_text(f"const layout = {Path('layout.json').read_text()}")
shutil.rmtree("profile", ignore_errors=True)
Path("profile").mkdir()
Path("profile/user.js").write_text(
    'user_pref("browser.dom.window.dump.enabled", true);\n'
    'user_pref("datareporting.policy.dataSubmissionEnabled", false);\n'
    'user_pref("termsofuse.bypassNotification", true);\n'
)
# The network namespace keeps Firefox offline.
command = ["unshare", "-rn", "firefox-esr", "--no-remote", "--profile", "profile"]
command += ["--width", "1280", "--height", "800", (directory / "page.html").as_uri()]
environment = os.environ | {"HOME": str(directory)}
with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as firefox:
    line = next(line for line in firefox.stdout if line.startswith("BOXES "))
    Path("boxes.json").write_text(line.removeprefix("BOXES "))
    firefox.terminate()
