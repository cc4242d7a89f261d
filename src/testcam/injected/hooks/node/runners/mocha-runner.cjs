// Reports the tests of a Mocha runner, whether Mocha's own command or WebdriverIO created it.
'use strict';
const { getMonotonicTime } = require('../channel.cjs');
const { PrivateApi } = require('../compatibility.cjs');
const { Logger } = require('../log.cjs');
const { Attempt } = require('./attempt.cjs');
const { observeMethod } = require('./worker.cjs');

/**
 * @typedef {{ type: string, file?: string, state?: string, currentRetry(): number, titlePath(): string[] }} Runnable
 * @typedef {import('events').EventEmitter & { currentRunnable: Runnable, hook(...parameters: unknown[]): void }} Runner
 * @typedef {{ Runner: { prototype: object }, Runnable: { prototype: object } }} Mocha
 */

const log = new Logger('mocha-runner');
const api = new PrivateApi('Mocha');

/**
 * Reports the tests of `runner`. Returns a callback that fails its current test or hook before
 * Mocha knows of the failure.
 * @param {Runner} runner
 */
function listenToRunner(runner) {
  /** @type {Attempt | undefined} */
  let currentAttempt;
  /** @type {Runnable | undefined} */
  let abortedTest;
  /** @type {Promise<unknown> | undefined} */
  let pendingMarks;
  let hookStartTime = getMonotonicTime();

  // Mocha calls `hook` after each test, even without an `afterEach`, and no timeout is running then.
  const canDelayHooks = api.checkMembers(runner, 'Runner', ['hook']);
  if (canDelayHooks) {
    const runHooks = runner.hook.bind(runner);
    runner.hook = (...parameters) => {
      if (pendingMarks) pendingMarks.then(() => runHooks(...parameters));
      else runHooks(...parameters);
      pendingMarks = undefined;
    };
  }

  /**
   * @param {Runnable} runnable
   * @param {number} [monotonic]
   */
  function startAttempt(runnable, monotonic) {
    const attempt = (runnable.currentRetry() || 0) + 1;
    const canAwait = canDelayHooks && runnable.type === 'test';
    const options = { attempt, file: runnable.file, monotonic, canAwait };
    currentAttempt = new Attempt(runnable.titlePath(), options);
    return currentAttempt;
  }
  /** @type {(runnable: Runnable, ...errors: unknown[]) => Attempt} */
  function failAttempt(runnable, ...errors) {
    return (currentAttempt || startAttempt(runnable, hookStartTime)).fail(...errors);
  }
  /** @type {(runnable: Runnable, status: 'passed' | 'failed' | 'skipped', error?: unknown) => void} */
  function endAttempt(runnable, status, error) {
    if (status === 'failed') failAttempt(runnable, error);
    pendingMarks = (currentAttempt || startAttempt(runnable)).end(status).pendingMarks;
    currentAttempt = undefined;
  }

  /** @type {Record<string, (runnable: Runnable, error?: unknown) => void>} */
  const listeners = {
    // A failed hook has its own chapter. Mocha may also fail each test that it kept from running.
    test: (test) => (test.state === 'failed' ? (abortedTest = test) : startAttempt(test)),
    hook: () => (hookStartTime = getMonotonicTime()),
    pass: (test) => endAttempt(test, 'passed'),
    pending: (test) => endAttempt(test, 'skipped'),
    fail: (runnable, error) => runnable !== abortedTest && endAttempt(runnable, 'failed', error),
    retry: (test, error) => endAttempt(test, 'failed', error),
  };
  for (const [event, listener] of Object.entries(listeners)) runner.on(event, log.guard(listener));
  return () => {
    if (!api.checkMembers(runner, 'Runner', ['currentRunnable'])) return;
    failAttempt(runner.currentRunnable);
  };
}

/**
 * Reports the tests of each runner of `mocha` that starts while `shouldReport` returns true.
 * @param {Mocha} mocha
 * @param {() => boolean} shouldReport
 * @param {(failCurrentTest: () => void) => void} [onRun] Gets the result of `listenToRunner`.
 */
function observeRunners(mocha, shouldReport, onRun) {
  const isSupported =
    api.checkMembers(mocha, 'Mocha', ['Runner', 'Runnable']) &&
    api.checkMembers(mocha.Runner.prototype, 'Runner', ['run']) &&
    api.checkMembers(mocha.Runnable.prototype, 'Runnable', ['currentRetry', 'titlePath']);
  if (!isSupported) return;
  observeMethod(mocha.Runner.prototype, 'run', (/** @type {Runner} */ runner) => {
    if (!shouldReport()) return;
    const failCurrentTest = listenToRunner(runner);
    onRun?.(failCurrentTest);
  });
}

module.exports = { observeRunners };
