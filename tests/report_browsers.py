"""One interface to a tab of Chromium or Firefox, with the actions that a user of the report has.

Playwright supports only its own build of Firefox, so Debian's is driven over WebDriver BiDi.
"""

import base64
import contextlib
import io
import itertools
import json
import shutil
import subprocess

import numpy as np
from PIL import Image
from support import classify_color, wait_until
from websockets.sync.client import connect

LAPTOP_VIEWPORT, PHONE_VIEWPORT = (1366, 768), (390, 844)


class Tab:
    """Scripts are JavaScript expressions. `errors` lists the page's uncaught errors."""

    def query_visible(self, selector, expression="e.textContent.trim()"):
        """Evaluate `expression` for each visible element `e` that matches `selector`."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate_script(
            f"{elements}.filter(e => e.checkVisibility()).map(e => {expression})"
        )

    def wait_for_value(self, get_value, expected):
        values = []
        try:
            wait_until(lambda: values.append(get_value()) or values[-1] == expected, 20)
        except AssertionError:
            raise AssertionError(f"expected {expected!r}, last value {values[-1]!r}") from None

    def get_bounding_box(self, selector, text=""):
        """Scroll to the first visible match of `selector` that contains `text`, and return its box."""
        return self.evaluate_script(f"""(() => {{
          const e = [...document.querySelectorAll({json.dumps(selector)})]
            .find(e => e.checkVisibility() && e.textContent.includes({json.dumps(text)}));
          e.scrollIntoView({{block: 'nearest'}});
          const r = e.getBoundingClientRect();
          return [r.x, r.y, r.width, r.height];
        }})()""")

    def click_element(self, selector, text=""):
        x, y, width, height = self.get_bounding_box(selector, text)
        self.click_at(round(x + width / 2), round(y + height / 2))

    def get_pixel(self, x, y):
        png = self.capture_screenshot({"x": x, "y": y, "width": 2, "height": 2})
        return np.array(Image.open(io.BytesIO(png)).convert("RGB").getpixel((0, 0)))

    def get_video_color(self, selector="#viewport"):
        """Name the video's on-screen color, at a point that no caption or control covers."""
        x, y, width, height = self.get_bounding_box(selector)
        return classify_color(self.get_pixel(round(x + width * 0.4), round(y + height * 0.6)))

    def wait_for_color(self, color, selector="#viewport"):
        self.wait_for_value(lambda: self.get_video_color(selector), color)


class ChromiumTab(Tab):
    def __init__(self, browser, viewport, is_dark, has_scripts):
        self._page = browser.new_page(
            viewport={"width": viewport[0], "height": viewport[1]},
            color_scheme="dark" if is_dark else "light",
            java_script_enabled=has_scripts,
        )
        self.errors, self.requests = [], []
        self._page.on("pageerror", lambda error: self.errors.append(str(error)))
        self._page.on("request", lambda request: self.requests.append(request.url))
        self.load_url, self.evaluate_script, self.close = (
            self._page.goto,
            self._page.evaluate,
            self._page.close,
        )
        self.click_at = self._page.mouse.click

    def capture_screenshot(self, box):
        return self._page.screenshot(clip=box)

    def get_url(self):
        self._page.wait_for_timeout(0)
        return self._page.url

    def press_keys(self, *keys):
        for key in keys:
            self._page.keyboard.press(key)


class Firefox:
    def __init__(self, profile_directory, is_dark):
        preferences = {
            "layout.css.prefers-color-scheme.content-override": 0 if is_dark else 1,
            "full-screen-api.transition-duration.enter": "0 0",
            "full-screen-api.transition-duration.leave": "0 0",
            "general.smoothScroll": False,
            # A single content process makes start-up much faster.
            "fission.autostart": False,
            "dom.ipc.processCount": 1,
            "dom.ipc.processPrelaunch.enabled": False,
            # Blocks Firefox's requests to Mozilla's services.
            "network.dns.disabled": True,
        }
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items())
        (profile_directory / "user.js").write_text("".join(lines))
        flags = [
            "--headless",
            "--no-remote",
            "--remote-debugging-port=0",
            "--profile",
            profile_directory,
        ]
        self._process = subprocess.Popen(
            [shutil.which("firefox-esr"), *flags],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._exit_stack = contextlib.ExitStack()
        server_info_path = profile_directory / "WebDriverBiDiServer.json"
        wait_until(
            lambda: (
                server_info_path.exists() and server_info_path.read_text().rstrip().endswith("}")
            ),
            90,
        )
        port = json.loads(server_info_path.read_text())["ws_port"]
        url = f"ws://127.0.0.1:{port}/session"
        self._socket = self._exit_stack.enter_context(connect(url, max_size=None, proxy=None))
        self._ids, self.errors = itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **params):
        request_id = next(self._ids)
        self._socket.send(json.dumps({"id": request_id, "method": method, "params": params}))
        while (response := json.loads(self._socket.recv(90))).get("id") != request_id:
            if response.get("params", {}).get("type") == "javascript":
                self.errors.append(response["params"]["text"])
        assert response["type"] == "success", response
        return response["result"]

    def close(self):
        self._exit_stack.close()
        self._process.terminate()
        self._process.wait()


class FirefoxTab(Tab):
    _KEYS = {
        "Tab": "\ue004",
        "Enter": "\ue007",
        "Escape": "\ue00c",
        "Space": " ",
        "ArrowLeft": "\ue012",
        "ArrowRight": "\ue014",
        "ArrowDown": "\ue015",
    }

    def __init__(self, firefox, viewport):
        self._firefox, self.errors = firefox, firefox.errors
        self.errors.clear()
        self._context = firefox.send("browsingContext.create", type="tab")["context"]
        self._send_command(
            "browsingContext.setViewport", viewport={"width": viewport[0], "height": viewport[1]}
        )

    def _send_command(self, method, **params):
        return self._firefox.send(method, context=self._context, **params)

    def load_url(self, url):
        self._send_command("browsingContext.navigate", url=url, wait="complete")

    def get_url(self):
        tree = self._firefox.send("browsingContext.getTree", root=self._context)
        return tree["contexts"][0]["url"]

    def evaluate_script(self, script):
        response = self._firefox.send(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({script}) ?? null))()",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert response["type"] == "success", response["exceptionDetails"]["text"]
        return json.loads(response["result"]["value"])

    def press_keys(self, *keys):
        actions = [
            {"type": phase, "value": self._KEYS.get(key, key)}
            for key in keys
            for phase in ("keyDown", "keyUp")
        ]
        self._send_command(
            "input.performActions", actions=[{"type": "key", "id": "k", "actions": actions}]
        )

    def click_at(self, x, y):
        actions = [{"type": "pointerMove", "x": x, "y": y}]
        actions += [{"type": phase, "button": 0} for phase in ("pointerDown", "pointerUp")]
        source = {"type": "pointer", "id": "p", "actions": actions}
        self._send_command("input.performActions", actions=[source])

    def capture_screenshot(self, box):
        screenshot = self._send_command(
            "browsingContext.captureScreenshot", clip={"type": "box", **box}
        )
        return base64.b64decode(screenshot["data"])

    def close(self):
        self._send_command("browsingContext.close")
