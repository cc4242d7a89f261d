"""Measures the headless shell's CPU time per 1280x720 frame, for each capture method."""

import shutil
import threading

import psutil
import resource_usage
from playwright.sync_api import sync_playwright

CHANGE_COUNT = 60
PAGE_HTML = "<body style='font:16px sans-serif'><h1 id=count>0</h1>" + "<p>Order shipped today" * 15
JPEG_OPTIONS = {"format": "jpeg", "quality": 85}
SCREENCAST_OPTIONS = JPEG_OPTIONS | {"maxFramesInFlight": 1, "sendLastFrame": True}
#: For each continuous screencast: its options, and whether its frames are acknowledged.
SCREENCAST_METHODS = {
    "copied and not sent": (SCREENCAST_OPTIONS, False),
    "sent as JPEG": (SCREENCAST_OPTIONS, True),
    "sent as PNG": (SCREENCAST_OPTIONS | {"format": "png"}, True),
    "sent at 800x450": (SCREENCAST_OPTIONS | {"maxWidth": 800, "maxHeight": 450}, True),
}


def get_browser_cpu_s():
    descendants = psutil.Process().children(recursive=True)
    return sum(
        resource_usage.get_cpu_times_s(child for child in descendants if "chrom" in child.name())
    )


def measure_cpu_ms_per_change(browser, method):
    """Return the CPU milliseconds that `browser` uses per DOM change while `method` captures it."""
    with browser.new_page() as page:
        page.set_content(PAGE_HTML)
        session = page.context.new_cdp_session(page)

        def acknowledge_frame(frame):
            session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

        def stop_screencast(_frame):
            session.send("Page.stopScreencast")
            is_stopped.set()

        is_stopped = threading.Event()
        if method == "started for one frame":
            session.on("Page.screencastFrame", stop_screencast)
        options, should_acknowledge = SCREENCAST_METHODS.get(method, (None, False))
        if should_acknowledge:
            session.on("Page.screencastFrame", acknowledge_frame)
        if options:
            session.send("Page.startScreencast", options)
        page.wait_for_timeout(300)
        initial_cpu_s = get_browser_cpu_s()
        for count in range(1, CHANGE_COUNT + 1):
            page.evaluate(f"count.textContent = {count}")
            if method == "screenshot":
                session.send("Page.captureScreenshot", JPEG_OPTIONS)
            elif method == "started for one frame":
                is_stopped.clear()
                session.send("Page.startScreencast", SCREENCAST_OPTIONS)
            page.wait_for_timeout(50)
            # Starting a screencast fails while the previous one is still active.
            while method == "started for one frame" and not is_stopped.is_set():
                page.wait_for_timeout(50)
        return (get_browser_cpu_s() - initial_cpu_s) / CHANGE_COUNT * 1000


with sync_playwright() as playwright:
    headless_shell = playwright.chromium.launch(
        executable_path=shutil.which("chromium-headless-shell")
    )
    uncaptured_ms = min(measure_cpu_ms_per_change(headless_shell, "none") for _ in range(2))
    for method in (*SCREENCAST_METHODS, "screenshot", "started for one frame"):
        print(
            f"| {method} | {measure_cpu_ms_per_change(headless_shell, method) - uncaptured_ms:.0f} ms |",
            flush=True,
        )
