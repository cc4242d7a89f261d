// Runs in a Playwright Test worker. A reporter learns of a failure only after the page may have
// closed, and cannot read the worker's variables, so both are reported from here, with each start.
'use strict';
const { createRequire } = require('module');
const channel = require('../channel.cjs');
const { PrivateApi } = require('../compatibility.cjs');
const { reportAwaitableFailure } = require('../failures.cjs');
const { Logger } = require('../log.cjs');
const { joinTitle } = require('./format.cjs');

/**
 * @typedef {object} TestInfo
 * @property {{ name: string }} project
 * @property {string[]} titlePath
 * @property {number} retry
 * @property {string} expectedStatus
 * @property {unknown[]} errors
 */

const log = new Logger('playwright-worker');
const api = new PrivateApi('Playwright Test');
let isRegistered = false;
let hasSeenTestBegin = false;
/** @type {Record<string, string> | undefined} */
let displayVariables;
/** @type {Promise<void> | undefined} */
let pendingCapture;

function registerWorker() {
  if (isRegistered || !('TEST_WORKER_INDEX' in process.env)) return;
  isRegistered = true;
  channel.joinRun({ parallel: true });
}

/**
 * Has testcam record this worker's windows, from the first call on. Returns variables to set.
 * @param {string} display
 */
function getDisplayVariables(display) {
  registerWorker();
  const workerId = channel.getWorkerId();
  if (workerId) {
    displayVariables ||= channel.sendRequest({ op: 'screen', lane: workerId, display })?.env;
  }
  return displayVariables;
}

const onFirstError = log.guard((/** @type {string} */ id) => {
  pendingCapture = reportAwaitableFailure(id)?.then(() => (pendingCapture = undefined));
});

/** @returns {TestInfo | undefined} */
function getTestInfo() {
  try {
    return createRequire(process.argv[1])('playwright/test').test.info();
  } catch (error) {
    // Playwright also announces tests that it skips without running them.
    log.logExpectedError('No test is running', error);
    return undefined;
  }
}

/** @param {string} testId */
function onTestBegin(testId) {
  registerWorker();
  const info = getTestInfo();
  if (!info) return;
  const id = `${process.ppid}/${testId}/${info.retry}`;
  const title = joinTitle([info.project.name, ...info.titlePath]);
  channel.writeMark({ event: 'start', id, title, attempt: info.retry + 1, prompt: true });
  // Playwright adds every failure to this list as it happens: thrown, soft or a timeout.
  /** @param {unknown[]} errors */
  const pushErrors = (...errors) => {
    if (!info.errors.length && info.expectedStatus === 'passed') onFirstError(id);
    return Array.prototype.push.apply(info.errors, errors);
  };
  const descriptor = { value: pushErrors, configurable: true, writable: true };
  Object.defineProperty(info.errors, 'push', descriptor);
}

/** @param {{ params?: { method?: string, params: { testId: string } } } | undefined} message */
function onMessage(message) {
  if (!message?.params?.method) return;
  const { method, params } = message.params;
  if (method === 'testBegin') {
    hasSeenTestBegin = true;
    if (api.checkMembers(params, method, ['testId'])) onTestBegin(params.testId);
    return;
  }
  if (method === 'testEnd' && !hasSeenTestBegin) api.reportMissing('message testBegin');
  if (method !== 'stepEnd') channel.sendVariables();
}

/** @returns {import('../types').WorkerHook} */
function installHook() {
  const send = /** @type {(...parameters: unknown[]) => boolean} */ (process.send);
  const inspectMessage = log.guard(onMessage);
  /** @param {unknown[]} parameters */
  process.send = (...parameters) => {
    inspectMessage(Object(parameters[0]));
    if (!pendingCapture) return send.apply(process, parameters);
    // The reporter must not write the test's end before its failure.
    pendingCapture.then(log.guard(() => send.apply(process, parameters)));
    return true;
  };
  return { registerBrowser: registerWorker, getDisplayVariables };
}

module.exports = { installHook };
