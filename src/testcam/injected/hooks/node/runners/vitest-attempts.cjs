// Turns the events from vitest-tasks.cjs, which runs in a worker or in a page, into attempts.
'use strict';
const { getMonotonicTime } = require('../channel.cjs');
const { PrivateApi, checkPackageVersion } = require('../compatibility.cjs');
const { Logger } = require('../log.cjs');
const { Attempt } = require('./attempt.cjs');

/** @typedef {import('./vitest-tasks.cjs').TaskEvent} TaskEvent */

const log = new Logger('vitest');
const api = new PrivateApi('Vitest');

/** @param {string} importerPath */
function checkVitestVersion(importerPath) {
  return checkPackageVersion('vitest', importerPath, [3, 5]);
}

/**
 * Returns a listener for task events. For tests that run in a page, pass the `workerId` of its
 * browser, and await the listener's result.
 * @param {string} [workerId]
 */
function createTaskListener(workerId) {
  /** @type {Map<string, Attempt>} */
  const attempts = new Map();
  let lastEventTime = getMonotonicTime();
  return log.guard((/** @type {TaskEvent} */ event) => {
    // A suite's failed hook has run since the previous event.
    const previousEventTime = lastEventTime;
    lastEventTime = getMonotonicTime();
    switch (event.type) {
      case 'start': {
        const { attempt, file, line } = event;
        const monotonic = event.isSuite ? previousEventTime : undefined;
        const options = { attempt, file, line, monotonic, workerId, canAwait: true };
        attempts.set(event.id, new Attempt(event.titleParts, options));
        return undefined;
      }
      case 'fail':
        return attempts.get(event.id)?.fail(...event.errors).pendingMarks;
      case 'end': {
        const attempt = attempts.get(event.id);
        attempts.delete(event.id);
        // Vitest awaits nothing of ours after this event, and may then kill the worker.
        if (workerId === undefined) attempt?.flushMarks();
        return attempt?.end(event.status).pendingMarks;
      }
      case 'missingMember':
        return api.reportMissing(event.member);
      case 'hookError':
        return log.write('ERROR', `A task's listener failed: ${event.stack}`);
      default:
        return undefined;
    }
  });
}

module.exports = { api, checkVitestVersion, createTaskListener };
