"""The nested timeouts of a request from a hook to the capture process, in seconds.

Each layer must answer before the layer that waits for it gives up. From the outside in:

At a test failure
    HOOK_SYNC > FAILURE_SYNC > BROWSER_SYNC >= BROWSER_ATTACH + SCREENSHOT
    BROWSER_SYNC > WINDOW_SCREENSHOT + DISPLAY_FAILURE_SYNC > PAGE_SCAN
Between tests, and for a new secret
    HOOK_REQUEST > CAPTURE_REQUEST > DISPLAY_SYNC
When a page closes
    RELAY_HOLD > PAGE_CLOSE > DISPLAY_SYNC

The hooks run in other programs and cannot import this module, so they repeat the three outermost
values. A unit test checks those copies and the order.
"""

#: A hook blocks its test for at most this long on a `sync` request.
HOOK_SYNC_TIMEOUT_S = 8.0
#: The same for a request that only reports variables or a browser.
HOOK_REQUEST_TIMEOUT_S = 2.0
#: The Node relay delays a command that closes a page for at most this long.
RELAY_HOLD_TIMEOUT_S = 1.0

#: The recorder waits this long for the capture process to store the frame of a failure.
FAILURE_SYNC_TIMEOUT_S = 5.0
#: The same for any other sync request, and for the delivery of new secrets.
CAPTURE_REQUEST_TIMEOUT_S = 1.0

#: A request thread of the capture process waits this long for the browsers' event loop.
BROWSER_SYNC_TIMEOUT_S = 4.5
#: At a failure, a browser that was just announced has this long to report its pages.
BROWSER_ATTACH_TIMEOUT_S = 1.5
#: The capture of a page's last change, while the relay delays the command that closes the page.
PAGE_CLOSE_TIMEOUT_S = 0.7

#: A caller waits this long for an X display's thread to store the frame of a failure.
DISPLAY_FAILURE_SYNC_TIMEOUT_S = 2.0
#: The same for any other frame.
DISPLAY_SYNC_TIMEOUT_S = 0.25
#: At a failure in a headed browser: everything that precedes the grab of the display.
WINDOW_SCREENSHOT_TIMEOUT_S = 2.0

#: One screenshot of a page, with the measurement of its masks.
SCREENSHOT_TIMEOUT_S = 3.0
#: A frame is withheld if no scan of its page has answered this long after it was captured.
PAGE_SCAN_TIMEOUT_S = 3.0
