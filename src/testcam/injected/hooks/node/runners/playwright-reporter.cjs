// A Playwright Test reporter that reports each test's steps and verdict. It is loaded through
// PW_TEST_REPORTER, or by playwright-config.cjs, and uses only the public reporter API.
'use strict';
const { acquireReporterRole, writeMark } = require('../channel.cjs');
const { addHook } = require('../hook-variables.cjs');
const { Logger } = require('../log.cjs');
const { MAX_MESSAGE_LENGTH, MAX_STACK_LENGTH, joinTitle } = require('./format.cjs');

/**
 * @typedef {{ file: string, line: number, column: number }} Location
 * @typedef {{ id: string, location: Location, expectedStatus: string, titlePath(): string[] }} TestCase
 *
 * @typedef {object} TestResult
 * @property {number} retry
 * @property {string} status
 * @property {Date} startTime
 * @property {{ message?: string, value?: string, stack?: string }[]} errors
 * @property {{ name: string, path?: string }[]} attachments
 *
 * @typedef {object} TestStep
 * @property {string} category
 * @property {string} title
 * @property {string} [subtitle]
 * @property {Date} startTime
 * @property {TestStep} [parent]
 * @property {Location} [location]
 * @property {unknown} [error]
 */

const log = new Logger('playwright-reporter');
const REPORTED_CATEGORIES = ['pw:api', 'expect', 'test.step'];
const BROWSER_LOGS = /^Browser logs:\n[^]*?(?=^Call log:|$(?![^]))/m;
const TYPED_TEXT = /^(Fill|Type|Insert) ".*"/s;
/**
 * The steps that have begun and not ended.
 * @type {WeakMap<TestResult, Set<TestStep>>}
 */
const openSteps = new WeakMap();

/**
 * @param {TestCase} test
 * @param {TestResult} result
 */
function getAttemptId(test, result) {
  return `${process.pid}/${test.id}/${result.retry}`;
}

/**
 * @param {TestCase} test
 * @param {TestResult} result
 */
function describeAttempt(test, result) {
  const title = joinTitle(test.titlePath());
  return { id: getAttemptId(test, result), title, attempt: result.retry + 1 };
}

/**
 * Returns whether a step is inside a polling assertion, which repeats the same actions.
 * @param {TestStep} step
 * @returns {boolean}
 */
function isPolled({ parent }) {
  if (!parent) return false;
  return parent.category === 'expect' || /^Expect /.test(parent.title) || isPolled(parent);
}

/**
 * Returns the fields of the `end` mark of a failed attempt.
 * @param {TestCase} test
 * @param {TestResult} result
 * @param {TestStep[]} unfinishedSteps
 */
function describeFailure(test, result, unfinishedSteps) {
  const { file, line } = test.location;
  if (result.status === 'passed') return { message: 'Expected to fail, but passed.', file, line };
  const messages = result.errors.map((error) =>
    String(error.message || error.value)
      .replace(BROWSER_LOGS, '')
      .trim(),
  );
  const stacks = result.errors.map((error) => String(error.stack).replace(BROWSER_LOGS, ''));
  const stepFrames = unfinishedSteps.flatMap(({ location }) =>
    location ? [`    at ${location.file}:${location.line}:${location.column}`] : [],
  );
  return {
    message: (messages.join('\n\n') || result.status).slice(0, MAX_MESSAGE_LENGTH),
    stack: [...stacks, ...stepFrames.reverse()].join('\n').slice(0, MAX_STACK_LENGTH),
    file,
    line,
    trace: result.attachments.find((attachment) => attachment.name === 'trace')?.path,
  };
}

/**
 * @param {TestCase} test
 * @param {TestResult} result
 * @param {TestStep} step
 * @param {'failed'} [status]
 */
function reportStep(test, result, step, status) {
  const { category, subtitle, startTime } = step;
  if (!REPORTED_CATEGORIES.includes(category) || isPolled(step)) return;
  const title = category === 'pw:api' ? step.title.replace(TYPED_TEXT, '$1 ""') : step.title;
  const [id, time] = [getAttemptId(test, result), startTime.getTime() / 1000];
  writeMark({ event: 'step', id, title, category, subtitle, status, time });
}

/**
 * The worker has already reported this start, unless the test never reached a worker.
 * @param {TestCase} test
 * @param {TestResult} result
 */
function onTestBegin(test, result) {
  const time = result.startTime.getTime() / 1000;
  writeMark({ ...describeAttempt(test, result), event: 'start', time });
}

/** @type {(test: TestCase, result: TestResult, step: TestStep) => void} */
function onStepBegin(test, result, step) {
  openSteps.set(result, (openSteps.get(result) || new Set()).add(step));
  reportStep(test, result, step);
}

/** @type {(test: TestCase, result: TestResult, step: TestStep) => void} */
function onStepEnd(test, result, step) {
  openSteps.get(result)?.delete(step);
  if (step.error) reportStep(test, result, step, 'failed');
}

/** @type {(test: TestCase, result: TestResult) => void} */
function onTestEnd(test, result) {
  if (result.status === 'interrupted') return;
  // An action that outlasts its test may never get an `onStepEnd`.
  const unfinishedSteps = result.status === 'timedOut' ? [...(openSteps.get(result) || [])] : [];
  for (const step of unfinishedSteps) reportStep(test, result, step, 'failed');
  const attempt = describeAttempt(test, result);
  if (result.status !== 'skipped' && result.status !== test.expectedStatus) {
    const failure = describeFailure(test, result, unfinishedSteps);
    writeMark({ ...attempt, ...failure, event: 'end', status: 'failed' });
    return;
  }
  // An expected failure counts as skipped, because it is no pass to compare with.
  const status = result.status === 'passed' ? 'passed' : 'skipped';
  writeMark({ ...attempt, event: 'end', status });
}

module.exports = class TestcamReporter {
  constructor() {
    if (!acquireReporterRole()) return;
    // Workers need their hook even if this process was started without it.
    addHook(process.env, 'NODE_OPTIONS');
    process.env.TESTCAM_PLAYWRIGHT = String(process.pid);
    this.onTestBegin = log.guard(onTestBegin);
    this.onStepBegin = log.guard(onStepBegin);
    this.onStepEnd = log.guard(onStepEnd);
    this.onTestEnd = log.guard(onTestEnd);
  }

  printsToStdio() {
    return false;
  }
};
