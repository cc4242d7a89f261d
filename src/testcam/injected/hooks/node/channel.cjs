// The hooks' two channels to testcam: requests on the control socket, and lines in the marks file.
// None of its exports throws.
'use strict';
// Bound at load time, because suites mock the clock and the file system. Only functions that call
// no other public API will do: `appendFileSync` looks up `fs.writeFileSync`, for example.
const { closeSync, openSync, writeSync } = require('fs');
const { parseJson, serializeJson } = require('./json.cjs');
const { Logger } = require('./log.cjs');
const { closeSocket, connectSocket, readAvailable, writeAvailable } = require('./sockets.cjs');
const timeouts = require('./timeouts.cjs');

const { from: createBuffer } = Buffer;
const { bigint: getNanoseconds } = process.hrtime;
const { TESTCAM_MARKS: marksPath, TESTCAM_CONTROL: controlPath } = process.env;

/**
 * @typedef {object} ControlRequest
 * @property {'join' | 'screen' | 'child' | 'sync' | 'learn' | 'relay'} op
 * @property {number} [pid]
 * @property {boolean} [parallel]
 * @property {string} [display]
 * @property {string} [lane] A worker id.
 * @property {string} [failing] The id of the worker whose test has failed.
 * @property {NodeJS.ProcessEnv} [env]
 *
 * @typedef {{ env?: Record<string, string>, lane?: string | null }} ControlResponse
 *
 * @typedef {object} Mark A line of the marks file. docs/chapters.md describes the public fields.
 * @property {'start' | 'step' | 'fail' | 'end' | 'unsupported'} event
 * @property {string} [id]
 * @property {string} [title]
 * @property {number} [attempt]
 * @property {'passed' | 'failed' | 'skipped'} [status]
 * @property {string} [message]
 * @property {string} [stack]
 * @property {string} [file]
 * @property {number} [line]
 * @property {string} [trace]
 * @property {string} [category]
 * @property {string} [subtitle]
 * @property {string} [lane] A worker id.
 * @property {string} [screen] An X display.
 * @property {boolean} [prompt] Whether a failure will be reported at once, with a `fail` mark.
 * @property {number} [time]
 * @property {number} [monotonic]
 */

const log = new Logger('channel');
const REQUEST_TIMEOUTS_MS = {
  join: timeouts.DISPLAY_REQUEST_TIMEOUT_MS,
  screen: timeouts.DISPLAY_REQUEST_TIMEOUT_MS,
  child: timeouts.DEFAULT_REQUEST_TIMEOUT_MS,
  sync: timeouts.SYNC_REQUEST_TIMEOUT_MS,
  learn: timeouts.DEFAULT_REQUEST_TIMEOUT_MS,
  relay: timeouts.DEFAULT_REQUEST_TIMEOUT_MS,
};
const POLL_INTERVAL_MS = 1;
const sleepBuffer = new Int32Array(new SharedArrayBuffer(4));

/**
 * Called repeatedly while `sendRequest` blocks the event loop.
 * @type {Set<() => void>}
 */
const pollCallbacks = new Set();
/** The variables that were last sent, as JSON. */
let sentVariables = '';
/** @type {NodeJS.ProcessEnv} */
let sandboxVariables = {};

/** Returns the monotonic clock in seconds. */
function getMonotonicTime() {
  return Number(getNanoseconds()) / 1e9;
}

function getWorkerId() {
  return process.env.TESTCAM_LANE || '';
}

/** @param {ControlRequest} request */
function serializeRequest(request) {
  return serializeJson({ pid: process.pid, ...request }) + '\n';
}

/**
 * Sends `request` and blocks until the response, so that the suite cannot continue meanwhile.
 * @param {ControlRequest} request
 * @returns {ControlResponse | undefined}
 */
function sendRequest(request) {
  if (!controlPath) return undefined;
  const socket = connectSocket(controlPath);
  const timeoutMs = REQUEST_TIMEOUTS_MS[request.op];
  const deadline = getMonotonicTime() + timeoutMs / 1000;
  /** @type {Buffer} */
  let unsent = createBuffer(serializeRequest(request));
  let response = '';
  try {
    while (!response.endsWith('\n')) {
      if (getMonotonicTime() > deadline) {
        log.write('WARNING', `No response to a ${request.op} request within ${timeoutMs} ms`);
        return undefined;
      }
      if (unsent.length) unsent = writeAvailable(socket, unsent);
      const chunk = readAvailable(socket);
      if (chunk === null) {
        log.write('DEBUG', `The control socket closed during a ${request.op} request`);
        return undefined;
      }
      for (const callback of pollCallbacks) log.tryCall(callback);
      if (chunk) response += chunk;
      else Atomics.wait(sleepBuffer, 0, 0, POLL_INTERVAL_MS);
    }
    return parseJson(response);
  } finally {
    closeSocket(socket);
  }
}
const trySendRequest = log.guard(sendRequest);

/**
 * Sends `request` without blocking. The promise resolves once testcam has handled it, or at the
 * request's timeout.
 * @param {ControlRequest} request
 */
async function sendRequestAsync(request) {
  if (!controlPath) return;
  const socket = connectSocket(controlPath);
  socket.setTimeout(REQUEST_TIMEOUTS_MS[request.op], () => {
    log.write('WARNING', `No response to a ${request.op} request`);
    socket.destroy();
  });
  socket.resume().write(serializeRequest(request));
  await new Promise((resolve) => socket.on('close', resolve));
}

/**
 * Returns the entries of `variables`. This runs before each step, and a copy of `process.env` takes
 * three times as long.
 * @param {NodeJS.ProcessEnv} variables
 */
function listVariables(variables) {
  return Object.getOwnPropertyNames(variables).map((name) => [name, variables[name]]);
}

/** Sends the environment to testcam if it has changed, because new values may be secrets. */
function sendVariables() {
  const json = serializeJson([...listVariables(process.env), ...listVariables(sandboxVariables)]);
  if (json === sentVariables) return;
  sentVariables = json;
  /** @type {[string, string | null][]} */
  const entries = parseJson(json);
  const definedEntries = entries.flatMap(([name, value]) =>
    value === null ? [] : [[name, value]],
  );
  trySendRequest({ op: 'learn', env: Object.fromEntries(definedEntries) });
}
const trySendVariables = log.guard(sendVariables);

/**
 * Has `sendVariables` include `variables`, the copy of the environment that a runner gives its tests.
 * @param {NodeJS.ProcessEnv} variables
 */
function setSandboxVariables(variables) {
  sandboxVariables = variables;
}

/**
 * Returns whether this process should report tests, and if so stops its descendants from doing so:
 * a runner that a test starts is part of that test.
 */
function acquireReporterRole() {
  if (!marksPath || process.env.TESTCAM_IN_TEST) return false;
  process.env.TESTCAM_IN_TEST = '1';
  return true;
}

/**
 * Registers a process that runs tests, and applies the variables in the response. With a `display`,
 * a parallel worker gets a recording of its own windows at once.
 * @param {Omit<ControlRequest, 'op'>} request
 */
function joinRun(request) {
  Object.assign(process.env, trySendRequest({ op: 'join', ...request })?.env);
}

/** @param {Mark} mark */
function writeMark(mark) {
  if (!marksPath) return;
  if (mark.event !== 'step') trySendVariables();
  const owner = { lane: getWorkerId(), screen: process.env.DISPLAY || '', runner: process.pid };
  const timestamp = mark.time ? {} : { monotonic: getMonotonicTime() };
  const descriptor = openSync(marksPath, 'a');
  try {
    writeSync(descriptor, serializeJson({ ...owner, ...timestamp, ...mark }) + '\n');
  } finally {
    closeSync(descriptor);
  }
}

module.exports = {
  acquireReporterRole,
  getMonotonicTime,
  getWorkerId,
  joinRun,
  pollCallbacks,
  sendRequest: trySendRequest,
  sendRequestAsync: log.guard(sendRequestAsync),
  sendVariables: trySendVariables,
  setSandboxVariables,
  writeMark: log.guard(writeMark),
};
