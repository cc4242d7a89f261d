"""Variables that are named like secrets, but that a system package gives to every user."""

import functools
import logging
from collections.abc import Mapping
from pathlib import Path

from testcam.log import suppress_and_log

#: Debian's launcher for Chromium exports these from this file. Treated as secrets, they would turn
#: on OCR in every run with that browser.
_CHROMIUM_KEY_NAMES = ("GOOGLE_API_KEY", "GOOGLE_DEFAULT_CLIENT_SECRET")
_CHROMIUM_KEYS_PATH = Path("/etc/chromium.d/apikeys")

logger = logging.getLogger(__name__)


def remove_public_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns `environment` without those variables, unless they have a value of the user's own."""
    return {
        name: value
        for name, value in environment.items()
        if not (name in _CHROMIUM_KEY_NAMES and f'{name}="{value}"' in _read_chromium_keys())
    }


@functools.cache
def _read_chromium_keys() -> str:
    with suppress_and_log(logger, f"read {_CHROMIUM_KEYS_PATH}", OSError):
        return _CHROMIUM_KEYS_PATH.read_text(errors="replace")
    return ""
