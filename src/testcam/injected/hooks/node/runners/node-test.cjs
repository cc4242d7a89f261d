// Reports the tests of node:test. A reporter would learn of a failure only after the teardown, and
// in another process. Node prints whole stacks, so only methods that call no user code are wrapped.
'use strict';
const { createHook } = require('async_hooks');
const { getMonotonicTime } = require('../channel.cjs');
const { PrivateApi, checkVersion } = require('../compatibility.cjs');
const { Logger } = require('../log.cjs');
const { Attempt, formatFileTitle } = require('./attempt.cjs');
const { observeMethod, registerWorker } = require('./worker.cjs');

/**
 * @typedef {{ failureType?: string, cause?: unknown }} TestError
 *
 * @typedef {object} Test A test, a suite, a hook or the root. Node does not export the class.
 * @property {string} name
 * @property {Test | null} parent
 * @property {string} [reportedType]
 * @property {boolean} passed
 * @property {boolean} skipped
 * @property {boolean} isTodo
 * @property {boolean} [expectFailure]
 * @property {TestError | null} error
 * @property {{ file?: string, line?: number }} [loc]
 * @property {string} [entryFile]
 * @property {bigint} startTime
 * @property {string} [hookType]
 * @property {Test} [parentTest] Of a hook.
 * @property {{ after: { run(): void }[] }} hooks
 */

const log = new Logger('node-test');
const api = new PrivateApi('node:test');
const TEST_METHODS = ['getRunArgs', 'fail', 'report'];
const TEST_FIELDS = ['name', 'parent', 'passed', 'skipped', 'isTodo', 'error'];

/** @type {WeakMap<Test, Attempt>} */
const attempts = new WeakMap();
/**
 * The attempts that have failed or are still open, either of which explains a non-zero exit code.
 * @type {Set<Attempt>}
 */
const unsuccessfulAttempts = new Set();
let isSupported = true;
let canDelayHooks = false;
/**
 * The capture of a failure, while it is in progress.
 * @type {Promise<unknown> | undefined}
 */
let pendingCapture;

/** @param {Test} test */
function isSuite(test) {
  return test.reportedType === 'suite';
}

/**
 * Returns whether `test` is neither a suite, a hook nor the root.
 * @param {Test | null} test
 */
function isTestCase(test) {
  return Boolean(test?.parent && !isSuite(test));
}

/**
 * A subtest is a step of the test that started it.
 * @param {Test} test
 * @returns {Test}
 */
function findOutermostTest(test) {
  return test.parent && isTestCase(test.parent) ? findOutermostTest(test.parent) : test;
}

/**
 * @param {Partial<Test>} test
 * @returns {(string | undefined)[]}
 */
function getTitleParts(test) {
  return test.parent ? [...getTitleParts(test.parent), test.name] : [];
}

/**
 * @param {Partial<Test>} test
 * @param {{ hookType?: string, monotonic?: number }} options
 */
function startAttempt(test, { hookType, monotonic } = {}) {
  const fileTitle = formatFileTitle(test.entryFile || process.argv[1]);
  const options = {
    file: test.loc?.file,
    line: test.loc?.line,
    monotonic,
    canAwait: canDelayHooks,
  };
  const attempt = new Attempt([fileTitle, ...getTitleParts(test), hookType], options);
  unsuccessfulAttempts.add(attempt);
  return attempt;
}

/**
 * Fails `attempt`, and delays every hook until the failure has been captured.
 * @param {Attempt} attempt
 * @param {Test} test The test or suite that `attempt` belongs to.
 * @param {unknown} error
 */
function failAttempt(attempt, test, error) {
  const capture = attempt.fail(error).pendingMarks;
  if (!capture) return attempt;
  pendingCapture = capture;
  void capture.then(() => {
    if (pendingCapture === capture) pendingCapture = undefined;
  });
  // Without any hook, Node would start the next test at once.
  if (api.checkMembers(test, 'Test', ['hooks'])) test.hooks.after.push({ run() {} });
  return attempt;
}

/** @param {Test} test */
function onTestStart(test) {
  if (!isTestCase(test) || attempts.has(test)) return;
  const attempt = attempts.get(findOutermostTest(test)) || startAttempt(test);
  attempts.set(test, attempt);
  if (isTestCase(test.parent) && !test.skipped) attempt.startStep(test.name);
}

/**
 * Reports the failure of a suite's `before` or `after`. That of any other hook becomes a test's.
 * @param {Test} hook
 * @param {unknown} cause
 */
function onHookFail(hook, cause) {
  if (!api.checkMembers(hook, 'TestHook', ['hookType', 'parentTest', 'startTime'])) return;
  const { hookType, parentTest: suite } = hook;
  if (!suite || !isSuite(suite) || (hookType !== 'before' && hookType !== 'after')) return;
  const monotonic = Number(hook.startTime) / 1e9;
  failAttempt(startAttempt(suite, { hookType, monotonic }), suite, cause).end();
}

/**
 * @param {Test} test
 * @param {TestError} error
 */
function onTestFail(test, error) {
  const { failureType = '', cause } = Object(error);
  const isInherited = /subtestsFailed|cancelledByParent/.test(failureType);
  if (test.error || test.isTodo || test.expectFailure || isInherited) return;
  const attempt = attempts.get(test);
  if (attempt) failAttempt(attempt, test, cause || error);
  else if (test.constructor.name === 'TestHook') onHookFail(test, cause || error);
  else if (isSuite(test) && failureType !== 'hookFailed') {
    startAttempt(test)
      .fail(cause || error)
      .end();
  }
}

/** @param {Test} test */
function onTestEnd(test) {
  if (isTestCase(test.parent)) {
    attempts.get(test)?.endStep();
    return;
  }
  const isSkipped = test.skipped || test.isTodo;
  const attempt = attempts.get(test) || (isSkipped ? startAttempt(test) : undefined);
  if (!attempt) return;
  if (isSkipped || test.passed) unsuccessfulAttempts.delete(attempt);
  else if (!attempt.hasErrors) attempt.fail(test.error?.cause || test.error);
  attempt.end(isSkipped ? 'skipped' : undefined);
}

/** @param {Test} test */
function checkTest(test) {
  const isSuiteClass = test.constructor.name === 'Suite';
  isSupported &&=
    api.checkMembers(test, 'Test', TEST_FIELDS) &&
    (!isSuiteClass || api.checkMembers(test, 'Suite', ['reportedType']));
  return isSupported;
}

/**
 * Makes `runHook` wait for `pendingCapture`. It uses a getter, because a wrapper would be in the
 * stack of each hook's error.
 * @param {object} prototype That of Test.
 */
function installHookDelay(prototype) {
  canDelayHooks = api.checkMembers(prototype, 'Test', ['runHook']);
  if (!canDelayHooks) return;
  const runHook = Reflect.get(prototype, 'runHook');
  Object.defineProperty(prototype, 'runHook', {
    configurable: true,
    get() {
      const capture = pendingCapture;
      if (!capture) return runHook;
      return (/** @type {unknown[]} */ ...parameters) =>
        capture.then(runHook.bind(this, ...parameters));
    },
  });
}

/** @param {object} prototype That of Test. */
function observeTests(prototype) {
  isSupported = api.checkMembers(prototype, 'Test', TEST_METHODS);
  if (!isSupported) return;
  installHookDelay(prototype);
  /** @type {(name: string, listener: (test: Test, error: TestError) => void) => void} */
  const addListener = (name, listener) =>
    observeMethod(prototype, name, (/** @type {Test} */ test, /** @type {TestError} */ error) => {
      // A suite overrides some methods, so it is checked through its tests.
      if (checkTest(test) && (!test.parent || checkTest(test.parent))) listener(test, error);
    });
  addListener('getRunArgs', onTestStart);
  addListener('fail', onTestFail);
  addListener('report', onTestEnd);
}

/** Reports a file that does not load, or that throws between its tests, as one failed attempt. */
function observeProcess() {
  const monotonic = getMonotonicTime();
  /** @type {unknown} */
  let uncaughtError;
  process.on('uncaughtExceptionMonitor', (error) => (uncaughtError = error));
  /** @param {number} exitCode */
  function onExit(exitCode) {
    if (!exitCode || unsuccessfulAttempts.size || !isSupported) return;
    const error = uncaughtError ?? `The file exited with status ${exitCode}.`;
    // The event loop has stopped.
    canDelayHooks = false;
    startAttempt({}, { monotonic }).fail(error).end();
  }
  process.on('exit', log.guard(onExit));
}

function installHook() {
  if (!checkVersion('node:test', process.versions.node, [20, 26]) || !registerWorker(true)) return;
  // Each test is an async resource, and the first one is the root.
  const asyncHook = createHook({
    init: log.guard((_asyncId, type, _triggerAsyncId, resource) => {
      if (type !== 'Test') return;
      asyncHook.disable();
      observeTests(Object.getPrototypeOf(resource));
    }),
  });
  asyncHook.enable();
  observeProcess();
}

module.exports = { installHook };
