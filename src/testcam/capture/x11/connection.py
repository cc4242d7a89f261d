"""Opens connections to an X display."""

import logging
import os
import threading

from Xlib import display, error
from Xlib.protocol import event

logger = logging.getLogger(__name__)

#: python-xlib reads the path of the cookie file from the process's environment.
_environment_lock = threading.Lock()


def connect_to_display(display_name: str, xauthority: str) -> display.Display:
    with _environment_lock:
        os.environ["XAUTHORITY"] = xauthority
        # python-xlib shares this table between connections, but servers number events differently.
        event_classes = display._BaseDisplay.event_classes = event.event_class.copy()
        connection = display.Display(display_name)
        connection.display.event_classes = event_classes
    connection.set_error_handler(log_x_error)
    return connection


def log_x_error(x_error: error.XError, _request: object = None) -> None:
    """These are expected: a window can be destroyed between an event and a request about it."""
    logger.debug("An X request failed with %s", type(x_error).__name__)
