// Runs in a Vitest worker. After it has collected a file, the worker sends the very task objects to
// its parent, so they are intercepted on their way.
'use strict';
const v8 = require('v8');
const { MessagePort } = require('worker_threads');
const { api, checkVitestVersion, createTaskListener } = require('./vitest-attempts.cjs');
const { observeTasks } = require('./vitest-tasks.cjs');
const { observeMethod, registerWorker } = require('./worker.cjs');

/** @typedef {import('./vitest-tasks.cjs').Task} Task */

const onTaskEvent = createTaskListener();
/** A message can pass through two of the observed methods. */
const observedFiles = new WeakSet();
/** @type {boolean | undefined} */
let shouldReport;
let hasCollected = false;

/**
 * @param {unknown} _sender
 * @param {unknown} message If it is a remote call, `m` is the method and `a` the arguments.
 */
function onMessage(_sender, message) {
  const { m: method, a: parameters } = Object(message);
  if (typeof method !== 'string' || !Array.isArray(parameters)) {
    const isFirstCall = shouldReport === undefined && message?.constructor === Object;
    if (isFirstCall && Object.values(message).includes('onQueued')) {
      api.checkMembers(message, 'message', ['m', 'a']);
    }
    return;
  }
  if (method === 'onQueued') {
    // This call comes before any of the user's files is loaded.
    /** @type {Task} */
    const file = parameters[0];
    shouldReport ??=
      api.checkMembers(file, 'File', ['filepath']) &&
      checkVitestVersion(String(file.filepath)) &&
      registerWorker(true);
  } else if (method === 'onCollected') {
    hasCollected = true;
    /** @type {Task[]} */
    const files = parameters[0];
    if (shouldReport === undefined) api.reportMissing('message onQueued');
    if (!shouldReport || observedFiles.has(files)) return;
    observedFiles.add(files);
    observeTasks(files, onTaskEvent);
  } else if (method === 'onTaskUpdate' && shouldReport && !hasCollected) {
    api.reportMissing('message onCollected');
  }
}

function installHook() {
  if (process.send) observeMethod(process, 'send', onMessage);
  observeMethod(v8, 'serialize', onMessage);
  observeMethod(MessagePort.prototype, 'postMessage', onMessage);
}

module.exports = { installHook };
