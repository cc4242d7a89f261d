// The timeouts that nest with those of testcam's Python side, in milliseconds. Each is the outer
// one: it must exceed the time that testcam allows itself, so it expires only if testcam hangs.
'use strict';

module.exports = {
  /** For `join` and `screen` requests. Must exceed the timeout for starting an Xvfb. */
  DISPLAY_REQUEST_TIMEOUT_MS: 40_000,
  /** For `sync` requests. Must exceed the timeout for capturing a failure's frame. */
  SYNC_REQUEST_TIMEOUT_MS: 8000,
  /** For `learn` and `relay` requests. Must exceed the timeout for sending secrets to capture. */
  DEFAULT_REQUEST_TIMEOUT_MS: 2000,
  /** How long the relay delays a close command. Must exceed the timeout for a page's last frame. */
  CLOSE_DELAY_TIMEOUT_MS: 1000,
  /**
   * How long the bridge retries the scan of a frame that has no observer. This one is the inner
   * timeout: testcam must wait longer than this for the reply to a screenshot.
   */
  UNOBSERVED_FRAME_TIMEOUT_MS: 1500,
  /**
   * How long a new bridged page's first call waits for testcam to install the observer. Must stay
   * below the 3 s that Playwright allows its `onBeforeCall` listeners.
   */
  OBSERVER_INSTALL_TIMEOUT_MS: 2000,
};
