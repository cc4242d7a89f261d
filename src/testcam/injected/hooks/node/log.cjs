// The hooks' log: one JSON line per record, appended to the file in TESTCAM_LOG, which testcam
// creates, scrubs and merges. Never pass it typed text, payloads or values of variables.
'use strict';
// Bound at load time, because suites mock the file system and the clock.
const { closeSync, constants, openSync, writeSync } = require('fs');
const { serializeJson } = require('./json.cjs');

const { now } = Date;
const { TESTCAM_LOG: logPath, TESTCAM_DEBUG: debugFlag } = process.env;

const MAX_MESSAGE_LENGTH = 8000;
/** Error codes that mean that testcam or a browser has exited. */
const PEER_EXITED_CODES = ['EPIPE', 'ECONNRESET', 'ECONNREFUSED', 'ENOTCONN', 'ENOENT'];

/** @typedef {'DEBUG' | 'WARNING' | 'ERROR'} Level */

/**
 * Returns the message and the stack of `error`, and no other property.
 * @param {unknown} error
 */
function formatError(error) {
  const { name, stack } = Object(error);
  if (typeof stack !== 'string') return `a thrown ${typeof error}`;
  // JSON.parse quotes its input in the message.
  if (name === 'SyntaxError') return [name, ...(stack.match(/^ {4}at .*/gm) || [])].join('\n');
  return stack;
}

/**
 * Returns the level for an exception that no caller expected.
 * @param {unknown} error
 * @returns {Level}
 */
function classifyError(error) {
  const { code, syscall } = Object(error);
  if (!syscall) return 'ERROR';
  return PEER_EXITED_CODES.includes(code) ? 'DEBUG' : 'WARNING';
}

class Logger {
  #name;
  /** The last message above DEBUG level, so that a retry loop does not fill the log with it. */
  #lastMessage = '';

  /** @param {string} moduleName */
  constructor(moduleName) {
    this.#name = `hooks.node.${moduleName}`;
  }

  /**
   * Appends a record with `summary` and the stack of `error`. Never throws.
   * @param {Level} level ERROR means a bug in testcam, and makes the run keep its log.
   * @param {string} summary
   * @param {unknown} [error]
   */
  write(level, summary, error) {
    if (!logPath || (level === 'DEBUG' && debugFlag !== '1')) return;
    try {
      const text = error === undefined ? summary : `${summary}: ${formatError(error)}`;
      const message = text.slice(0, MAX_MESSAGE_LENGTH);
      if (level !== 'DEBUG') {
        if (message === this.#lastMessage) return;
        this.#lastMessage = message;
      }
      const record = { time: now() / 1000, pid: process.pid, level, logger: this.#name, message };
      // Without O_CREAT: a background process may outlive the run and its log.
      const descriptor = openSync(logPath, constants.O_WRONLY | constants.O_APPEND);
      try {
        writeSync(descriptor, serializeJson(record) + '\n');
      } finally {
        closeSync(descriptor);
      }
    } catch {
      // The log is the only channel for errors, since stderr belongs to the suite.
    }
  }

  /**
   * Logs the `error` of an operation that can fail in a normal run, such as a call to a page that
   * has closed. A TypeError or a ReferenceError is still a bug.
   * @param {string} summary
   * @param {unknown} error
   */
  logExpectedError(summary, error) {
    const isBug = error instanceof TypeError || error instanceof ReferenceError;
    this.write(isBug ? 'ERROR' : 'DEBUG', summary, error);
  }

  /**
   * Wraps `action` so that an exception, or a rejection of the promise that it returns, is logged
   * and gives undefined. Every callback that a suite or the event loop calls must be wrapped.
   * @template {unknown[]} Parameters
   * @template Result
   * @param {(...parameters: Parameters) => Result} action
   * @returns {(...parameters: Parameters) => Result | undefined}
   */
  guard(action) {
    /** @param {unknown} error */
    const logError = (error) => {
      this.write(classifyError(error), `${action.name || 'A callback'} failed`, error);
      return undefined;
    };
    return (...parameters) => {
      try {
        const result = action(...parameters);
        return result instanceof Promise ? /** @type {Result} */ (result.catch(logError)) : result;
      } catch (error) {
        return logError(error);
      }
    };
  }

  /**
   * Calls `action` now, as `guard` would.
   * @template Result
   * @param {() => Result} action
   */
  tryCall(action) {
    return this.guard(action)();
  }
}

module.exports = { Logger };
