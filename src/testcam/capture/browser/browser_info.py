"""The message that announces a browser to the capture process."""

from typing import Literal

from msgspec import Struct


class BrowserInfo(Struct, frozen=True, rename={"worker_id": "lane", "is_hidden": "hidden"}):
    """One browser that the command started. The recorder or a Node hook sends it as JSON."""

    #: The browser's command line, which is never stored.
    arguments: list[str]
    #: The worker that started the browser, or None if that is unknown.
    worker_id: str | None = None
    display: str = ""
    #: How to reach it: the ports that it listens on, or our DevTools session on a relayed pipe.
    ports: list[int] = []
    session: str = ""
    #: The port of the WebDriver server that started it.
    driver_port: int = 0
    #: Selects the `DriverAdapter`.
    driver: Literal["", "playwright", "cypress"] = ""
    #: Whether it shows no window although it has no `--headless` flag.
    is_hidden: bool = False

    def get_flag_value(self, name: str) -> str | None:
        """Return the value of `--name`: empty if it has none, and None if the flag is absent."""
        flags = (argument.partition("=") for argument in reversed(self.arguments))
        return next((value for key, _, value in flags if key == f"--{name}"), None)

    def has_flag(self, name: str) -> bool:
        return self.get_flag_value(name) is not None

    @property
    def script_suffix(self) -> str:
        """A `sourceURL` that keeps our scripts out of Puppeteer's coverage, which skips its own.

        Other drivers would list any script that has a URL. On a pipe, the relay hides our scripts.
        """
        is_puppeteer = "puppeteer_dev_" in (self.get_flag_value("user-data-dir") or "")
        return "\n//# sourceURL=pptr:internal" if is_puppeteer and self.ports else ""

    @property
    def is_headless(self) -> bool:
        program = self.arguments[0].rpartition("/")[2]
        return self.is_hidden or self.has_flag("headless") or "headless" in program
