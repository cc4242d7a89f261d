"""The adapter for Cypress, which runs its tests in the browser and so reports them from there."""

import dataclasses

import msgspec

from testcam.capture.browser.devtools import Params, decode_json
from testcam.capture.browser.driver_adapter import DriverAdapter
from testcam.capture.browser.page import Page, TargetSession
from testcam.injected.page_script import ISOLATED_WORLD_NAME, read_page_bundle
from testcam.options.table import Options

_BINDING_NAME = "testcamCypress"
#: Cypress's command log is part of the page, and shows all typed text, passwords included.
_TYPED_TEXT_SELECTOR = ".command-name-type .command-message"


class CypressAdapter(DriverAdapter):
    @property
    def observer_options(self) -> Options:
        options = self._host.run_info.options
        if not options.auto_mask:
            return options
        selectors = (*options.mask_selector, _TYPED_TEXT_SELECTOR)
        return dataclasses.replace(options, mask_selector=selectors)

    def on_session_attached(self, session: TargetSession) -> None:
        def add_script(source: str, **params: str) -> None:
            method = "Page.addScriptToEvaluateOnNewDocument"
            session.page.connection.send_command(
                session.id, method, source=source, runImmediately=True, **params
            )

        add_script("globalThis.testcamScriptedInput = true", worldName=ISOLATED_WORLD_NAME)
        if not session.parent:
            session.page.send_command("Runtime.addBinding", name=_BINDING_NAME)
            add_script(read_page_bundle("cypress.js"))

    def handle_devtools_event(self, page: Page, method: str, params: Params) -> None:
        if method != "Runtime.bindingCalled" or params["name"] != _BINDING_NAME:
            return
        line = decode_json(params["payload"], Params)
        self._view.set_active_page(page, self._host.run_info.get_run_time())
        if line["event"] == "fail":
            # The suite may still handle a failed command, so only the test's end reports a failure.
            self._spawn_task(self._view.capture_failure_screenshot())
        else:
            owner = {"lane": self._view.owner.worker_id, "screen": self._view.owner.screen}
            self._host.report_mark_line(msgspec.json.encode(line | owner))
