// Checks the private members of Playwright that the bridge uses: see playwright.d.ts. A page that
// fails a check is not bridged, so none of its frames reaches testcam unscanned.
'use strict';
const { PrivateApi } = require('../compatibility.cjs');

/** @typedef {import('./playwright').Page} Page */

const api = new PrivateApi('Playwright', 'browser');
const PAGE_METHODS = [
  'reportAsNew',
  'waitForInitializedOrError',
  'isClosed',
  'mainFrame',
  'frames',
  'emulatedSize',
];
const PAGE_FIELDS = [
  'browserContext',
  'instrumentation',
  'screencast',
  'delegate',
  'isStorageStatePage',
];
const FRAME_MEMBERS = ['_page', 'url', 'parentFrame', 'context', 'frameElement'];

/**
 * Returns whether the class of `emitter` declares each event in `names`.
 * @param {object} emitter
 * @param {string} className
 * @param {string[]} names
 */
function checkEvents(emitter, className, names) {
  const declaredNames = Object.values(Object(emitter.constructor).Events || {});
  const events = Object.fromEntries(declaredNames.map((name) => [name, true]));
  return api.checkMembers(events, `${className}.Events`, names);
}

/**
 * Returns whether the class of `caller` calls each method in `names` of the objects that it is given.
 * @param {object} caller
 * @param {string} interfaceName
 * @param {string[]} names
 */
function checkCallbacks(caller, interfaceName, names) {
  const source = String(caller.constructor);
  const missingNames = names.filter((name) => !source.includes(`.${name}(`));
  for (const name of missingNames) api.reportMissing(`${interfaceName}.${name}`);
  return !missingNames.length;
}

/** @param {{ server: import('./playwright').Server }} bundle The exports of coreBundle.js. */
function checkBundle(bundle) {
  return (
    api.checkMembers(bundle, 'coreBundle', ['server']) &&
    api.checkMembers(bundle.server, 'server', ['Page', 'nullProgress']) &&
    api.checkMembers(bundle.server.Page.prototype, 'Page', PAGE_METHODS)
  );
}

/**
 * Returns the process of the browser of `page`, if this process launched it and it can be found.
 * @param {Page} page
 */
function findBrowserProcess(page) {
  const isSupported =
    api.checkMembers(page, 'Page', ['browserContext']) &&
    api.checkMembers(page.browserContext, 'BrowserContext', ['_browser']) &&
    api.checkMembers(page.browserContext._browser, 'Browser', ['options']) &&
    api.checkMembers(page.browserContext._browser.options, 'options', ['browserProcess']);
  return isSupported ? page.browserContext._browser.options.browserProcess.process : undefined;
}

/** @param {Page} page */
function checkPage(page) {
  return (
    api.checkMembers(page, 'Page', PAGE_FIELDS) &&
    checkEvents(page, 'Page', ['close', 'frameattached']) &&
    api.checkMembers(page.instrumentation, 'Instrumentation', ['addListener', 'removeListener']) &&
    api.checkMembers(page.screencast, 'Screencast', ['addClient', 'removeClient']) &&
    // Playwright would throw if it called a renamed callback on testcam's client.
    checkCallbacks(page.screencast, 'ScreencastClient', ['onFrame', 'dispose']) &&
    api.checkMembers(page.delegate, 'PageDelegate', ['takeScreenshot']) &&
    api.checkMembers(page.mainFrame(), 'Frame', FRAME_MEMBERS) &&
    checkEvents(page.mainFrame(), 'Frame', ['internalnavigation']) &&
    // Tracing is one of Playwright's own instrumentation listeners.
    api.checkMembers(page.browserContext, 'BrowserContext', ['tracing']) &&
    api.checkMembers(page.browserContext.tracing, 'InstrumentationListener', ['onBeforeCall'])
  );
}

/** @param {import('./playwright').ExecutionContext} context */
function checkExecutionContext(context) {
  const names = ['rawEvaluateJSON', 'evaluateExpression', 'adoptIfNeeded'];
  return api.checkMembers(context, 'ExecutionContext', names);
}

/**
 * Returns whether `event` is a navigation to a new document. One within a document holds no object.
 * @param {import('./playwright').NavigationEvent} event
 */
function hasNewDocument(event) {
  const hasObject = Object.values(event).some((value) => typeof value === 'object');
  if (hasObject && !event.error) api.checkMembers(event, 'NavigationEvent', ['newDocument']);
  return hasObject;
}

module.exports = {
  api,
  hasNewDocument,
  checkCallbacks,
  checkBundle,
  checkEvents,
  checkExecutionContext,
  checkPage,
  findBrowserProcess,
};
