// Turns a runner's events into the marks of one attempt.
'use strict';
const { relative } = require('path');
const { inspect } = require('util');
const { getMonotonicTime, writeMark } = require('../channel.cjs');
const {
  flushFailure,
  reportAwaitableFailure,
  reportFailure,
  reportFailureAsync,
} = require('../failures.cjs');
const { Logger } = require('../log.cjs');
const { MAX_MESSAGE_LENGTH, MAX_STACK_LENGTH, joinTitle } = require('./format.cjs');
const { threadId } = require('./worker.cjs');

/**
 * @typedef {import('../channel.cjs').Mark} Mark
 *
 * @typedef {object} AttemptOptions
 * @property {number} [attempt] Counts from 1.
 * @property {string} [file]
 * @property {number} [line]
 * @property {number} [monotonic] The start time, if it is not now.
 * @property {string} [workerId] For a test that runs in a page: the worker id of its browser.
 * @property {boolean} [canAwait] Whether the runner waits for `pendingMarks`, as it must with a `workerId`.
 */

const log = new Logger('attempt');
const workingDirectory = process.cwd();
// Process ids are reused, possibly while an attempt of a crashed worker is still open.
const idPrefix = `${threadId}/${getMonotonicTime()}`;
let attemptCount = 0;

/** Set by a runner that runs another runner, as WebdriverIO runs Mocha. */
const outerRunner = { titlePrefix: '', isRetryingFile: false };

/**
 * Returns `path` as the first part of a test's title.
 * @param {string | undefined} path
 */
function formatFileTitle(path) {
  return path && relative(workingDirectory, path);
}

/**
 * Returns the message and the stack of `error`, with its expected and actual values.
 * @param {unknown} error
 */
function formatError(error) {
  const { name = 'Error', message = '', stack = '', diff, showDiff } = Object(error);
  if (!stack && !message) return typeof error === 'string' ? error : inspect(error);
  const lines = [String(stack).includes(message) ? stack : `${name}: ${message}\n${stack}`];
  // Vitest has already converted the two values to text, so only its diff shows what they were.
  if (/Expected/.test(diff)) {
    lines.push(diff);
  } else if (showDiff && !String(message).includes('\n')) {
    const [expected, actual] = [Object(error).expected, Object(error).actual].map((value) =>
      inspect(value, { breakLength: Infinity, depth: 3 }),
    );
    if (!String(message).includes(expected) || !String(message).includes(actual)) {
      lines.push(`Expected: ${expected}`, `Received: ${actual}`);
    }
  }
  return lines.join('\n');
}

/**
 * As `formatError`. A suite can throw any value, including one whose getters throw.
 * @param {unknown} error
 */
function tryFormatError(error) {
  try {
    return formatError(error);
  } catch (formatFailure) {
    log.write('DEBUG', 'Could not format a thrown value', formatFailure);
    return '';
  }
}

/** @param {string} text The formatted errors of one attempt. */
function getErrorFields(text) {
  return { message: text.slice(0, MAX_MESSAGE_LENGTH), stack: text.slice(0, MAX_STACK_LENGTH) };
}

/**
 * Reports `error` as a failed attempt with no screen, because its time and its worker are unknown.
 * @param {(string | undefined)[]} titleParts
 * @param {unknown} error
 */
function reportUntimedFailure(titleParts, error) {
  const fields = { id: `${idPrefix}/${++attemptCount}`, attempt: 1, lane: 'none', screen: '' };
  const errorFields = getErrorFields(tryFormatError(error));
  writeMark({ ...fields, event: 'start', title: joinTitle(titleParts) });
  writeMark({ ...fields, ...errorFields, event: 'end', status: 'failed' });
}

/** One attempt of a test, or a set-up that has failed. Constructing it reports its start. */
class Attempt {
  /**
   * While a failure is being captured asynchronously: resolves once all marks so far are written.
   * @type {Promise<unknown> | undefined}
   */
  pendingMarks;
  #id = `${idPrefix}/${++attemptCount}`;
  /** @type {Omit<Mark, 'event'>} */
  #fields;
  #canAwait;
  #hasFailed = false;
  /** @type {string[]} */
  #errors = [];
  /** @type {Mark | undefined} */
  #currentStep;

  /**
   * @param {(string | undefined)[]} titleParts From the file down to the test. Empty parts are skipped.
   * @param {AttemptOptions} options
   */
  constructor(titleParts, options = {}) {
    const { attempt = 1, file, line, monotonic = getMonotonicTime(), workerId } = options;
    this.#canAwait = options.canAwait;
    this.#fields = { id: this.#id, file, line };
    // Without a number, testcam counts the attempts that have this title.
    if (!outerRunner.isRetryingFile) this.#fields.attempt = attempt;
    if (workerId !== undefined) this.#fields.lane = workerId;
    const title = joinTitle([outerRunner.titlePrefix, ...titleParts]);
    writeMark({ ...this.#fields, event: 'start', title, prompt: true, monotonic });
  }

  get hasErrors() {
    return this.#errors.length > 0;
  }

  /** @param {string} title */
  startStep(title) {
    if (this.#hasFailed) return;
    const monotonic = getMonotonicTime();
    this.#currentStep = { ...this.#fields, event: 'step', category: 'test.step', title, monotonic };
    writeMark(this.#currentStep);
  }

  /** Keeps a later failure from being attributed to the current step. */
  endStep() {
    this.#currentStep = undefined;
  }

  /**
   * Adds `errors`. The first call has the screen captured, so it must come before the teardown.
   * @param {unknown[]} errors
   */
  fail(...errors) {
    this.#errors.push(...errors.map(tryFormatError));
    if (this.#hasFailed) return this;
    this.#hasFailed = true;
    if (this.#currentStep) writeMark({ ...this.#currentStep, status: 'failed' });
    const { lane: workerId } = this.#fields;
    if (workerId !== undefined) this.pendingMarks = reportFailureAsync(this.#id, workerId);
    else if (this.#canAwait) this.pendingMarks = reportAwaitableFailure(this.#id);
    else reportFailure(this.#id);
    return this;
  }

  /** Stops waiting for the capture, so that `end` writes its mark synchronously. */
  flushMarks() {
    flushFailure(this.#id);
    this.pendingMarks = undefined;
  }

  /** @param {Mark['status']} status */
  end(status = this.#hasFailed ? 'failed' : 'passed') {
    /** @type {Mark} */
    const mark = { ...this.#fields, event: 'end', status };
    if (status === 'failed') {
      Object.assign(mark, getErrorFields(this.#errors.join('\n\n')));
    }
    const writeEnd = () => writeMark(mark);
    if (!this.pendingMarks) {
      writeEnd();
      return this;
    }
    // A runner that aborts does not wait for the capture.
    process.on('exit', writeEnd);
    this.pendingMarks = this.pendingMarks.then(() => {
      process.off('exit', writeEnd);
      writeEnd();
    });
    return this;
  }
}

module.exports = { Attempt, formatFileTitle, outerRunner, reportUntimedFailure };
