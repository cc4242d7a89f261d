// Reports a failure as it happens, so that testcam captures the screen before the teardown.
'use strict';
const channel = require('./channel.cjs');

/**
 * The open browsers whose frames pass through this process's event loop: see playwright-bridge/.
 * @type {Set<import('child_process').ChildProcess>}
 */
const bridgedBrowsers = new Set();
/** @type {Promise<void> | undefined} */
let pendingCapture;
/**
 * The worker id of each attempt whose capture is in progress, by the attempt's id.
 * @type {Map<string, string>}
 */
const capturingAttempts = new Map();

/**
 * Blocks until testcam has captured the screen of the failing attempt `id`.
 * @param {string} id
 */
function reportFailure(id) {
  channel.sendVariables();
  channel.sendRequest({ op: 'sync', failing: channel.getWorkerId() });
  channel.writeMark({ event: 'fail', id });
}

/**
 * Resolves once testcam has captured the screen of `workerId` for the failing attempt `id`.
 * @param {string} id
 * @param {string} workerId
 */
async function reportFailureAsync(id, workerId) {
  channel.sendVariables();
  capturingAttempts.set(id, workerId);
  await channel.sendRequestAsync({ op: 'sync', failing: workerId });
  flushFailure(id);
}

/**
 * Writes the `fail` mark of attempt `id` now, if it is still waiting for its capture.
 * @param {string} id
 */
function flushFailure(id) {
  const workerId = capturingAttempts.get(id);
  if (capturingAttempts.delete(id)) channel.writeMark({ event: 'fail', id, lane: workerId });
}

/**
 * Reports the failure of attempt `id`, for a runner that can wait for a promise. With a bridged
 * browser open, blocking would keep its frames from testcam. So this then returns a promise of the
 * capture, and the bridge delays the suite's calls to the browser until that resolves.
 * @param {string} id
 */
function reportAwaitableFailure(id) {
  if (!bridgedBrowsers.size) {
    reportFailure(id);
    return undefined;
  }
  pendingCapture = reportFailureAsync(id, channel.getWorkerId());
  return pendingCapture;
}

/** Returns the last promise from `reportAwaitableFailure`. */
function getPendingCapture() {
  return pendingCapture;
}

module.exports = {
  bridgedBrowsers,
  flushFailure,
  getPendingCapture,
  reportAwaitableFailure,
  reportFailure,
  reportFailureAsync,
};
