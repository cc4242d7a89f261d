// Lets testcam share a browser's DevTools pipe, so that no port has to be opened. testcam gets
// sessions of its own, and the suite never sees their messages.
'use strict';
const { pollCallbacks } = require('./channel.cjs');
const { parseJson, serializeJson } = require('./json.cjs');
const { Logger } = require('./log.cjs');
const { ScriptFilter } = require('./script-filter.cjs');
const {
  WriteQueue,
  connectSocket,
  createMessageSplitter,
  readAvailable,
} = require('./sockets.cjs');
const { CLOSE_DELAY_TIMEOUT_MS } = require('./timeouts.cjs');

// Bound at load time, because suites mock the clock.
const scheduleTimeout = setTimeout;
const cancelTimeout = clearTimeout;
const scheduleImmediate = setImmediate;
const { now } = Date;

/**
 * @typedef {import('net').Socket} Socket
 * @typedef {(message: unknown, ...rest: unknown[]) => boolean} Write
 * @typedef {{ sessionId?: string, targetId?: string, targetInfo?: { targetId: string, type: string } }} TargetParams
 */

const log = new Logger('relay');
/** The id of the relay's own commands, whose replies are dropped. Higher ids are testcam's. */
const RELAY_MESSAGE_ID = 2 ** 30;
/** A message's method or id is within this many bytes of its start, and its session of its end. */
const PREFIX_LENGTH = 80;
const SUFFIX_LENGTH = 60;
const SESSION_SUFFIX = /"sessionId":"(\w+)"}\0?$/;
const TARGET_EVENT =
  /^{"method":"Target\.(attachedToTarget|detachedFromTarget|target(Created|InfoChanged|Destroyed))"/;
/** Frequent events that testcam does not use. */
const UNUSED_EVENT =
  /^{"method":"(Runtime\.consoleAPICalled","params":{"type":"(?!error|assert)|Page\.(frame(Started|Stopped)Loading|domContent|screencastVis))/;
/** The suite's commands that show which page a test is using. */
const ACTIVITY_COMMAND =
  /"method":"(Input\.|Runtime\.callFunctionOn|Page\.(navigate|reload|bringToFront))/;
/** The same active page is reported at most this often. */
const ACTIVITY_INTERVAL_MS = 200;
const CLOSE_COMMAND =
  /"method":"(Target\.(disposeBrowserContext|closeTarget)|(Page|Browser)\.close)"/;
const RELEASE_MESSAGE = Buffer.from('{"method":"Relay.release"}\0');

/** Decides, for each message from the browser, whether it is testcam's or the suite's. */
class MessageRouter {
  /**
   * testcam's sessions. The first is its browser session.
   * @type {Set<string>}
   */
  sessionIds = new Set();
  /**
   * The target of each session, the suite's included.
   * @type {Map<string, string>}
   */
  targetIds = new Map();
  /** @type {string | undefined} */
  #browserTargetId;
  #scriptFilter = new ScriptFilter();
  #description;
  #sendToTestcam;

  /**
   * @param {import('./types').BrowserDescription} description
   * @param {(message: Buffer) => void} sendToTestcam
   */
  constructor(description, sendToTestcam) {
    this.#description = description;
    this.#sendToTestcam = sendToTestcam;
  }

  /**
   * Sends `message` to testcam if it needs it. Returns whether to hide it from the suite.
   * @param {Buffer} message
   */
  routeMessage(message) {
    const prefix = message.toString('latin1', 0, PREFIX_LENGTH);
    const id = Number(/^{"id":(\d+),/.exec(prefix)?.[1]);
    if (id) {
      if (id > RELAY_MESSAGE_ID) this.#sendToTestcam(message);
      return id >= RELAY_MESSAGE_ID;
    }
    /** @type {TargetParams} */
    const params = TARGET_EVENT.test(prefix)
      ? parseJson(message.subarray(0, -1).toString()).params
      : {};
    this.#trackTarget(params);
    const suffix = message.toString('latin1', Math.max(0, message.length - SUFFIX_LENGTH));
    const sessionId = SESSION_SUFFIX.exec(suffix)?.[1];
    if (!sessionId) return this.#routeRootEvent(params);
    if (!this.sessionIds.has(sessionId)) {
      return this.#scriptFilter.shouldHide(prefix, message, sessionId);
    }
    if (params.sessionId && params.targetInfo) this.sessionIds.add(params.sessionId);
    if (!UNUSED_EVENT.test(prefix)) this.#sendToTestcam(message);
    return true;
  }

  /** @param {TargetParams} params */
  #trackTarget({ sessionId, targetInfo }) {
    if (!sessionId) return;
    if (targetInfo) {
      this.targetIds.set(sessionId, targetInfo.targetId);
    } else {
      this.targetIds.delete(sessionId);
      this.#scriptFilter.removeSession(sessionId);
    }
  }

  /**
   * As `routeMessage`, for an event outside any session.
   * @param {TargetParams} params
   */
  #routeRootEvent({ sessionId, targetInfo, targetId = targetInfo?.targetId }) {
    // The relay's command was the first on the pipe, so the first browser session is testcam's.
    if (!this.sessionIds.size && sessionId && targetInfo?.type === 'browser') {
      this.sessionIds.add(sessionId);
      this.#browserTargetId = targetId;
      const description = { ...this.#description, session: sessionId };
      this.#sendToTestcam(Buffer.from(serializeJson(description) + '\0'));
    }
    if (sessionId && this.sessionIds.has(sessionId)) return true;
    // A suite that lists targets must not find the one that testcam's session created.
    return targetId !== undefined && targetId === this.#browserTargetId;
  }
}

/** Delays the suite's commands from a close command on, until testcam has the page's last frame. */
class CloseDelay {
  /** @type {Parameters<Write>[] | undefined} */
  #delayedWrites;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** False after a timeout, so that an unresponsive testcam delays no further command. */
  #isEnabled = true;
  #write;

  /** @param {Write} write */
  constructor(write) {
    this.#write = write;
  }

  /** Starts a delay, and returns true, unless one is running or delays are disabled. */
  start() {
    if (this.#delayedWrites || !this.#isEnabled) return false;
    const onTimeout = log.guard(() => this.stop(false));
    this.#timer = scheduleTimeout(onTimeout, CLOSE_DELAY_TIMEOUT_MS).unref();
    this.#delayedWrites = [];
    return true;
  }

  /** @param {boolean} isTestcamResponsive */
  stop(isTestcamResponsive) {
    cancelTimeout(this.#timer);
    const writes = this.#delayedWrites || [];
    this.#delayedWrites = undefined;
    this.#isEnabled = isTestcamResponsive;
    for (const parameters of writes) this.#write(...parameters);
  }

  /** @type {Write} */
  write(message, ...rest) {
    if (!this.#delayedWrites) return this.#write(message, ...rest);
    this.#delayedWrites.push([message, ...rest]);
    return true;
  }
}

/**
 * Intercepts the messages in `fromBrowser`, and passes on to the suite only its own. Returns a
 * callback that reads the pipe while the event loop is blocked.
 * @param {Socket} fromBrowser
 * @param {(message: Buffer) => boolean | undefined} routeMessage
 * @param {() => void} onChunkEnd
 */
function interceptBrowserOutput(fromBrowser, routeMessage, onChunkEnd) {
  const pushToSuite = fromBrowser.push.bind(fromBrowser);
  /** @type {Buffer[]} */
  const suiteMessages = [];
  const splitChunk = createMessageSplitter((message) => {
    if (!routeMessage(message)) suiteMessages.push(message);
  });
  /** @param {Buffer} chunk */
  function routeChunk(chunk) {
    splitChunk(chunk);
    onChunkEnd();
  }
  function flushSuiteMessages() {
    while (suiteMessages.length) pushToSuite(suiteMessages.shift());
  }
  fromBrowser.push = (chunk) => {
    if (chunk) routeChunk(chunk);
    flushSuiteMessages();
    return chunk ? true : pushToSuite(chunk);
  };
  return () => {
    for (let chunk; (chunk = readAvailable(fromBrowser));) {
      routeChunk(chunk);
      scheduleImmediate(flushSuiteMessages);
    }
  };
}

/**
 * Returns a listener for the suite's commands, which calls `onActivePage` with the page in use.
 * @param {Map<string, string>} targetIds
 * @param {(params: { targetId: string, time: number }) => void} onActivePage
 * @returns {(command: string) => void}
 */
function createActivityTracker(targetIds, onActivePage) {
  /** @type {string | undefined} */
  let lastTargetId;
  let lastTimeMs = 0;
  return (command) => {
    if (!ACTIVITY_COMMAND.test(command.slice(0, PREFIX_LENGTH))) return;
    const sessionId = SESSION_SUFFIX.exec(command.slice(-SUFFIX_LENGTH))?.[1];
    if (!sessionId) return;
    const targetId = targetIds.get(sessionId);
    if (targetId === lastTargetId && now() - lastTimeMs < ACTIVITY_INTERVAL_MS) return;
    lastTargetId = targetId;
    lastTimeMs = now();
    if (targetId) onActivePage({ targetId, time: lastTimeMs / 1000 });
  };
}

/**
 * Shares the DevTools pipe of the browser `child` with testcam, which listens at `socketPath`.
 * @param {import('child_process').ChildProcess} child
 * @param {string} socketPath
 * @param {import('./types').BrowserDescription} description
 */
function relayPipe(child, socketPath, description) {
  const [toBrowser, fromBrowser] = /** @type {(Socket | null)[]} */ (child.stdio.slice(3));
  if (!toBrowser || !fromBrowser) return;
  const socket = connectSocket(socketPath);
  const queue = new WriteQueue(socket);

  /**
   * testcam's messages from one chunk are sent together, because each write wakes it.
   * @type {Buffer[]}
   */
  const batch = [];
  const router = new MessageRouter(description, (message) => batch.push(message));
  const pollBrowser = interceptBrowserOutput(
    fromBrowser,
    log.guard((message) => router.routeMessage(message)),
    log.guard(() => batch.length && queue.send(Buffer.concat(batch.splice(0)))),
  );

  const write = /** @type {Write} */ (toBrowser.write.bind(toBrowser));
  /** @param {Buffer | string} message */
  const sendToBrowser = (message) => toBrowser.writable && write(message);
  /** @type {(method: string, params: object) => boolean} */
  const sendCommand = (method, params) =>
    sendToBrowser(serializeJson({ id: RELAY_MESSAGE_ID, method, params }) + '\0');
  /** @type {(method: string, params?: object) => void} */
  const notifyTestcam = (method, params) =>
    queue.send(Buffer.from(serializeJson({ method, params }) + '\0'));

  const closeDelay = new CloseDelay(write);
  const trackActivity = createActivityTracker(router.targetIds, (params) =>
    notifyTestcam('Relay.attend', params),
  );
  const inspectCommand = log.guard((/** @type {string} */ command) => {
    trackActivity(command);
    const isClose = CLOSE_COMMAND.test(command.slice(0, PREFIX_LENGTH));
    if (isClose && router.sessionIds.size && closeDelay.start()) notifyTestcam('Relay.closing');
  });
  /** @type {Write} */
  const writeFromSuite = (message, ...rest) => {
    if (typeof message === 'string') inspectCommand(message);
    return closeDelay.write(message, ...rest);
  };
  toBrowser.write = writeFromSuite;

  // The suite writes a message and its NUL in one tick, so testcam's cannot come between them.
  const forwardChunk = createMessageSplitter(
    log.guard((message) =>
      message.equals(RELEASE_MESSAGE) ? closeDelay.stop(true) : sendToBrowser(message),
    ),
  );
  function pollSockets() {
    for (let chunk; (chunk = readAvailable(socket));) forwardChunk(chunk);
    pollBrowser();
    queue.flush();
  }
  function detachTestcam() {
    pollCallbacks.delete(pollSockets);
    closeDelay.stop(false);
    const [sessionId] = router.sessionIds;
    if (sessionId && child.exitCode === null) sendCommand('Target.detachFromTarget', { sessionId });
  }
  pollCallbacks.add(pollSockets);
  socket.on('data', forwardChunk);
  socket.on('close', log.guard(detachTestcam));
  toBrowser.on('error', (error) => log.logExpectedError("The browser's pipe failed", error));
  fromBrowser.on('close', () => socket.end());
  sendCommand('Target.attachToBrowserTarget', {});
}

module.exports = { relayPipe };
