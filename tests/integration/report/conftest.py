import contextlib
import functools
import http.server
import shutil
import threading

import pytest
from playwright.sync_api import sync_playwright
from report_browsers import LAPTOP_VIEWPORT, ChromiumTab, Firefox, FirefoxTab


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Firefox with the dark color scheme, which cannot be changed after it starts."""
    with contextlib.closing(Firefox(tmp_path_factory.mktemp("firefox"), is_dark=True)) as browser:
        yield browser


@pytest.fixture
def engine():
    return "chromium"


@pytest.fixture
def open_tab(request, engine):
    """A function that opens a URL in a new tab. An uncaught error in a page fails the test."""
    tabs = []

    def open_tab(url, viewport=LAPTOP_VIEWPORT, is_dark=False, has_scripts=True):
        browser = request.getfixturevalue(engine)
        if engine == "firefox":
            assert has_scripts, (
                "to disable scripts in Firefox, serve the report with a sandbox policy"
            )
            tabs.append(FirefoxTab(browser, viewport))
        else:
            tabs.append(ChromiumTab(browser, viewport, is_dark, has_scripts))
        tabs[-1].load_url(url)
        return tabs[-1]

    yield open_tab
    errors = [error for tab in tabs for error in tab.errors if "Content-Security" not in error]
    for tab in tabs:
        tab.close()
    assert errors == []


@pytest.fixture
def serve_report():
    """A function that serves `run_directory` with a Content-Security-Policy and returns the report's URL."""
    servers = []

    def serve_report(run_directory, policy):
        class Handler(http.server.SimpleHTTPRequestHandler):
            def end_headers(self):
                self.send_header("Content-Security-Policy", policy)
                super().end_headers()

            def log_message(self, *_):
                pass

        handler = functools.partial(Handler, directory=run_directory)
        servers.append(server := http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/report.html"

    yield serve_report
    for server in servers:
        server.shutdown()
        server.server_close()
