// Socket I/O that works without the event loop, which is blocked while a failing test waits for
// its frame to be captured.
'use strict';
// Bound at load time, because suites mock the clock, the file system and the network.
const { readSync, writeSync } = require('fs');
const { Socket } = require('net');
const { Logger } = require('./log.cjs');

const { from: createBuffer } = Buffer;
const { connect } = Socket.prototype;
const scheduleTimeout = setTimeout;

const log = new Logger('sockets');
/** With this many bytes unsent, testcam has stopped reading. */
const MAX_QUEUED_BYTES = 256 << 20;
const WRITE_RETRY_MS = 2;
const readBuffer = Buffer.allocUnsafeSlow(1 << 16);

/**
 * Returns the libuv handle of `socket`, or null once it is closed.
 * @param {Socket} socket
 * @returns {{ fd: number, close(): void } | null}
 */
function getHandle(socket) {
  return Object(socket)._handle;
}

/**
 * Returns the byte count from `transfer`, or undefined if its descriptor is not ready.
 * @param {() => number} transfer
 */
function tryTransfer(transfer) {
  try {
    return transfer();
  } catch (error) {
    if (Object(error).code !== 'EAGAIN') throw error;
    return undefined;
  }
}

/**
 * Returns the bytes that `socket` has ready: undefined if there are none, and null at its end.
 * @param {Socket} socket
 */
function readAvailable(socket) {
  const handle = getHandle(socket);
  if (handle === null) return null;
  const byteCount = tryTransfer(() => readSync(handle.fd, readBuffer, 0, readBuffer.length, null));
  if (byteCount === undefined) return undefined;
  return byteCount ? createBuffer(readBuffer.subarray(0, byteCount)) : null;
}

/**
 * Writes as much of `data` as `socket` accepts without blocking, and returns the rest. A closed
 * socket discards it all.
 * @param {Socket} socket
 * @param {Buffer} data
 */
function writeAvailable(socket, data) {
  const handle = getHandle(socket);
  if (handle === null) return data.subarray(data.length);
  return data.subarray(tryTransfer(() => writeSync(handle.fd, data)) || 0);
}

/**
 * Connects to the Unix socket at `path`. The result is usable at once, and keeps no process alive.
 * @param {string} path
 */
function connectSocket(path) {
  const socket = new Socket();
  Reflect.apply(connect, socket, [path]);
  return socket.on('error', (error) => log.logExpectedError('A socket failed', error)).unref();
}

/**
 * Closes `socket` without `destroy`, which queues a tick that a fake clock would count and that the
 * stack of the suite's next error would show.
 * @param {Socket} socket
 */
function closeSocket(socket) {
  Object(socket).destroyed = true;
  getHandle(socket)?.close();
}

/** The unsent messages of one socket. */
class WriteQueue {
  #socket;
  /** @type {Buffer[]} */
  #messages = [];
  #byteCount = 0;
  #isRetryScheduled = false;

  /** @param {Socket} socket */
  constructor(socket) {
    this.#socket = socket;
  }

  /** @param {Buffer} message */
  send(message) {
    if (this.#socket.destroyed) return;
    this.#byteCount += message.length;
    if (this.#byteCount > MAX_QUEUED_BYTES) {
      log.write('WARNING', `Closed a socket with over ${MAX_QUEUED_BYTES} bytes unsent`);
      this.#socket.destroy();
    }
    this.#messages.push(message);
    this.flush();
  }

  /** Writes what the socket accepts now, and schedules a retry for the rest. */
  flush = log.guard(() => {
    while (this.#messages.length) {
      const rest = writeAvailable(this.#socket, this.#messages[0]);
      this.#byteCount -= this.#messages[0].length - rest.length;
      if (rest.length) {
        this.#messages[0] = rest;
        this.#scheduleRetry();
        return;
      }
      this.#messages.shift();
    }
  });

  #scheduleRetry() {
    if (this.#isRetryScheduled) return;
    this.#isRetryScheduled = true;
    scheduleTimeout(() => {
      this.#isRetryScheduled = false;
      this.flush();
    }, WRITE_RETRY_MS).unref();
  }
}

/**
 * Returns a callback that takes the chunks of a stream, and calls `onMessage` with each
 * NUL-terminated message, including its NUL.
 * @param {(message: Buffer) => void} onMessage
 * @returns {(chunk: Buffer) => void}
 */
function createMessageSplitter(onMessage) {
  /** @type {Buffer[]} */
  let parts = [];
  return (chunk) => {
    let start = 0;
    for (let end; (end = chunk.indexOf(0, start)) >= 0; start = end + 1) {
      const lastPart = chunk.subarray(start, end + 1);
      const message = parts.length ? Buffer.concat([...parts, lastPart]) : lastPart;
      parts = [];
      onMessage(message);
    }
    if (start < chunk.length) parts.push(chunk.subarray(start));
  };
}

module.exports = {
  WriteQueue,
  closeSocket,
  connectSocket,
  createMessageSplitter,
  readAvailable,
  writeAvailable,
};
