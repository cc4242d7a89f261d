"""The adapter for Playwright's Firefox and WebKit, for which a Node hook emulates DevTools."""

from testcam.capture.browser.devtools import Params
from testcam.capture.browser.driver_adapter import DriverAdapter
from testcam.capture.browser.page import Page, TargetSession


class PlaywrightBridgeAdapter(DriverAdapter):
    """The observer reaches each document late there, so the bridge scans before each frame."""

    def on_session_attached(self, session: TargetSession) -> None:
        options = self._host.run_info.options
        session.page.has_prescanned_frames = True
        session.page.send_command(
            "Relay.configure", masked=options.auto_mask or bool(options.mask_selector)
        )

    def handle_devtools_event(self, page: Page, method: str, params: Params) -> None:
        match method:
            case "Relay.doubt":
                # The bridge's scan for the next frame failed, or found something to hide.
                self._view.on_sensitive_content(page)
            case "Relay.stalled":
                page.is_relay_blocked = params["stalled"]
            case "Relay.blind":
                self._host.journal.add_warning(
                    "picture-withheld",
                    "A page in Firefox or WebKit, or a frame in it, could not be searched for what "
                    "must be hidden, so its frames were withheld. If it shows no secret, use "
                    "--no-auto-mask and no --mask-selector.",
                )
