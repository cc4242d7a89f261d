// Shows testcam the pages of Playwright's headless Firefox and WebKit, which have no DevTools
// protocol. It implements the few DevTools commands that testcam sends, so these browsers get every
// feature that Chromium gets.
//
// Playwright's public API is not enough: it has no world that is isolated from the page's scripts,
// its calls become steps of the test, and a page's `screencast` can be started only once. So this
// uses the server objects behind it, which are the same for all browsers and client languages.
'use strict';
const { pollCallbacks } = require('../channel.cjs');
const { bridgedBrowsers } = require('../failures.cjs');
const { parseJson, serializeJson } = require('../json.cjs');
const { Logger } = require('../log.cjs');
const { WriteQueue, connectSocket, createMessageSplitter } = require('../sockets.cjs');
const { BridgedPage } = require('./page.cjs');
const { checkBundle, checkPage, findBrowserProcess } = require('./private-api.cjs');

/**
 * @typedef {import('child_process').ChildProcess} ChildProcess
 * @typedef {import('./playwright').Page} Page
 * @typedef {import('./playwright').Server} Server
 */

const log = new Logger('playwright-bridge.browser');
/** Playwright has had this file since 1.60. */
const BUNDLE_SUFFIX = '/lib/coreBundle.js';
const MAX_STACK_DEPTH = 50;
/**
 * The listener for the new pages of each bridged browser.
 * @type {Map<ChildProcess, (page: Page, progress: unknown) => void>}
 */
const pageListeners = new Map();
/** @type {WeakSet<Server['Page']>} */
const patchedClasses = new WeakSet();

/**
 * Passes `page` to its browser's listener, once Playwright has initialised it.
 * @param {Page} page
 * @param {unknown} progress
 */
async function onNewPage(page, progress) {
  if ((await page.waitForInitializedOrError()) !== page || page.isClosed()) return;
  const browserProcess = findBrowserProcess(page);
  const listener = browserProcess && pageListeners.get(browserProcess);
  if (listener && checkPage(page) && !page.isStorageStatePage) listener(page, progress);
}

/** @param {Server} server */
function patchPageClass(server) {
  if (patchedClasses.has(server.Page)) return;
  patchedClasses.add(server.Page);
  const { prototype } = server.Page;
  const announcePage = prototype.reportAsNew;
  prototype.reportAsNew = function (...parameters) {
    const result = announcePage.apply(this, parameters);
    log.tryCall(() => onNewPage(this, server.nullProgress));
    return result;
  };
}

/** Returns the path of the Playwright bundle that is on the call stack, if there is one. */
function findCallingBundle() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    // Call sites have the real file names, which a source map would replace in the text.
    Error.prepareStackTrace = (_error, callSites) => callSites;
    Error.stackTraceLimit = MAX_STACK_DEPTH;
    /** @type {NodeJS.CallSite[]} */
    const callSites = Object(new Error().stack);
    return callSites
      .map((site) => site.getFileName())
      .find((path) => path?.endsWith(BUNDLE_SUFFIX));
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/**
 * Patches the pages of the Playwright that is starting a browser. Returns whether there is one of
 * version 1.60 or later: the browser is then bridged, or the user has been told why not.
 * @param {import('../types').WorkerHook | undefined} workerHook
 */
function patchPlaywright(workerHook) {
  const path = findCallingBundle();
  if (!path) return false;
  const bundle = require.cache[path]?.exports ?? workerHook?.requireModule?.(path);
  if (!bundle) return false;
  if (checkBundle(bundle)) patchPageClass(bundle.server);
  return true;
}

/**
 * Serves the pages of the browser `child` to testcam, which listens at `socketPath`.
 * @param {ChildProcess} child
 * @param {string} socketPath
 * @param {import('../types').BrowserDescription} description
 */
function serveBrowser(child, socketPath, description) {
  const socket = connectSocket(socketPath);
  const queue = new WriteQueue(socket);
  /** @param {object} message */
  const sendMessage = (message) => queue.send(Buffer.from(serializeJson(message) + '\0'));
  /** @type {Map<string, BridgedPage>} */
  const pages = new Map();
  let pageCount = 0;

  /** @param {Buffer} message */
  async function handleCommand(message) {
    const { id, method, params, sessionId } = parseJson(message.subarray(0, -1).toString());
    try {
      const result = await pages.get(sessionId)?.handleCommand(method, params);
      sendMessage({ id, result: result ?? {} });
    } catch (error) {
      log.logExpectedError(`${method} failed`, error);
      sendMessage({ id });
    }
  }

  /** @type {(page: Page, progress: unknown) => void} */
  function attachPage(page, progress) {
    const sessionId = `page-${++pageCount}`;
    /** @type {import('./playwright').EmitEvent} */
    const emitEvent = (method, params = {}) => sendMessage({ method, params, sessionId });
    const bridgedPage = new BridgedPage(page, sessionId, emitEvent, progress);
    pages.set(sessionId, bridgedPage);
    const targetInfo = { targetId: sessionId, url: '' };
    sendMessage({ method: 'Target.attachedToTarget', params: { sessionId, targetInfo } });
    function detachPage() {
      pages.delete(sessionId);
      sendMessage({ method: 'Target.detachedFromTarget', params: { sessionId } });
      bridgedPage.dispose();
    }
    page.once('close', log.guard(detachPage));
  }

  // While `sendRequest` blocks the event loop no page can respond, so testcam must not wait for one.
  let isStalled = false;
  /** @param {boolean} stalled */
  function setStalled(stalled) {
    isStalled = stalled;
    for (const sessionId of pages.keys()) {
      sendMessage({ method: 'Relay.stalled', params: { stalled }, sessionId });
    }
  }
  function onBlockedPoll() {
    if (!isStalled) {
      setStalled(true);
      setImmediate(log.guard(setStalled), false);
    }
    queue.flush();
  }

  function detachBrowser() {
    pollCallbacks.delete(onBlockedPoll);
    pageListeners.delete(child);
    bridgedBrowsers.delete(child);
    for (const page of pages.values()) page.dispose();
  }

  pollCallbacks.add(onBlockedPoll);
  pageListeners.set(child, attachPage);
  bridgedBrowsers.add(child);
  socket.on('data', createMessageSplitter(log.guard(handleCommand)));
  socket.on('close', log.guard(detachBrowser));
  child.once('exit', () => socket.end());
  sendMessage({ ...description, driver: 'playwright', hidden: true });
}

module.exports = { serveBrowser, patchPlaywright: log.guard(patchPlaywright) };
