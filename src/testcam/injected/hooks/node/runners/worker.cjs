// What the hooks of Node's runners share: registering a worker, and observing a runner's methods.
'use strict';
const { readlinkSync } = require('fs');
const { isMainThread } = require('worker_threads');
const { acquireReporterRole, joinRun, sendRequest } = require('../channel.cjs');
const { Logger } = require('../log.cjs');

const log = new Logger('worker');

/** Returns the kernel's id of this thread, or the process id where there is no /proc. */
function getThreadId() {
  try {
    return Number(readlinkSync('/proc/thread-self').split('/').pop()) || process.pid;
  } catch (error) {
    log.logExpectedError('Could not read the thread id', error);
    return process.pid;
  }
}

const threadId = getThreadId();
/** @type {boolean | undefined} */
let isReporter;

/**
 * Registers this process or thread as a worker, once, and returns whether it should report its
 * tests. Call it before the worker can start a browser.
 * @param {boolean} isParallel
 */
function registerWorker(isParallel) {
  if (isReporter !== undefined) return isReporter;
  isReporter = acquireReporterRole();
  if (!isReporter) return false;
  joinRun({ pid: threadId, parallel: isParallel, display: process.env.DISPLAY || '' });
  // A browser that is known only by its process could be any thread's, so the process joins as a
  // worker of its own. It joins second, because the first worker gets the display's own recording.
  if (!isMainThread) sendRequest({ op: 'join' });
  return true;
}

/**
 * Calls `listener` before each call of the method `object[name]`, with its `this` and its arguments.
 * The method must exist. An exception in `listener` is logged.
 * @template Receiver
 * @template {unknown[]} Parameters
 * @param {object} object
 * @param {string} name
 * @param {(receiver: Receiver, ...parameters: Parameters) => void} listener
 */
function observeMethod(object, name, listener) {
  const method = Reflect.get(object, name);
  const notifyListener = log.guard(listener);
  /**
   * @this {Receiver}
   * @param {Parameters} parameters
   */
  function callMethod(...parameters) {
    notifyListener(this, ...parameters);
    return method.apply(this, parameters);
  }
  Object.defineProperty(object, name, { value: callMethod, configurable: true, writable: true });
}

module.exports = { observeMethod, registerWorker, threadId };
