// Forwards a Playwright page's errors, failed requests and dialogs as Chromium's DevTools events.
'use strict';
const { Logger } = require('../log.cjs');
const { api, checkCallbacks, checkEvents } = require('./private-api.cjs');

/**
 * @typedef {import('./playwright').Page} Page
 * @typedef {import('./playwright').Request} Request
 * @typedef {import('./playwright').EmitEvent} EmitEvent
 */

const log = new Logger('playwright-bridge.page-errors');
const DIALOG_POLL_INTERVAL_MS = 30;
const CANCELLED_REQUEST = /abort|cancel/i;

/**
 * Returns `handle` as a DevTools remote object. An object's content is left out, because a logged
 * response would include its headers and body.
 * @param {import('./playwright').JsHandle} handle
 * @returns {{ value?: string, type?: string, description?: string }}
 */
function toRemoteObject(handle) {
  if (!api.checkMembers(handle, 'JSHandle', ['rawValue', 'preview'])) return { type: 'object' };
  const [value, preview] = [handle.rawValue(), handle.preview()];
  if (value !== undefined && Object(value) !== value) return { value: String(value) };
  return { type: 'object', description: /^\w*Error\b/.test(preview) ? preview : 'Object' };
}

/**
 * Returns the listeners for the browser context of `page`, by event name.
 * @param {Page} page
 * @param {EmitEvent} emitEvent
 */
function createContextListeners(page, emitEvent) {
  /** @type {(request: Request, text: string) => void} */
  function emitRequestError(request, text) {
    if (!api.checkMembers(request, 'Request', ['frame', 'url'])) return;
    if (request.frame()?._page !== page) return;
    const entry = { level: 'error', source: 'network', text, url: request.url() };
    emitEvent('Log.entryAdded', { entry });
  }

  /** @param {import('./playwright').ConsoleMessage} message */
  function onConsoleMessage(message) {
    if (!api.checkMembers(message, 'ConsoleMessage', ['page', 'type', 'text', 'args'])) return;
    if (message.page() !== page || !['error', 'assert'].includes(message.type())) return;
    // The browser's own messages have no arguments. Those about requests have their own events.
    const handles = message.args();
    const args = handles.length ? handles.map(toRemoteObject) : [{ value: message.text() }];
    if (args[0].value?.startsWith('Failed to load resource')) return;
    emitEvent('Runtime.consoleAPICalled', { type: 'error', args });
  }

  /** @type {(pageError: Error & { error?: Error }, source: Page) => void} */
  function onPageError(pageError, source) {
    if (source !== page) return;
    const { name, message } = pageError.error || pageError;
    const text = [name, message].filter(Boolean).join(': ');
    emitEvent('Runtime.exceptionThrown', { exceptionDetails: { text } });
  }

  /** @param {import('./playwright').Response} response */
  function onResponse(response) {
    if (!api.checkMembers(response, 'Response', ['status', 'request'])) return;
    const status = response.status();
    if (status >= 400) emitRequestError(response.request(), `status of ${status}`);
  }

  /** @param {Request} request */
  function onRequestFailed(request) {
    if (!api.checkMembers(request, 'Request', ['failure'])) return;
    const errorText = request.failure()?.errorText || '';
    if (CANCELLED_REQUEST.test(errorText)) return;
    emitRequestError(request, `net::ERR_${/^NS_ERROR_(\w+)/.exec(errorText)?.[1] || 'FAILED'}`);
  }

  return Object.entries({
    console: log.guard(onConsoleMessage),
    pageerror: log.guard(onPageError),
    response: log.guard(onResponse),
    requestfailed: log.guard(onRequestFailed),
  });
}

/**
 * Returns an instrumentation listener for the dialogs of `page`.
 * @param {Page} page
 * @param {EmitEvent} emitEvent
 */
function createDialogListener(page, emitEvent) {
  const context = page.browserContext;
  const isSupported =
    api.checkMembers(context, 'BrowserContext', ['dialogManager']) &&
    api.checkMembers(context.dialogManager, 'DialogManager', ['hasOpenDialogsForPage']) &&
    checkCallbacks(context.dialogManager, 'InstrumentationListener', ['onDialog']);
  if (!isSupported) return {};
  const pollDialog = log.guard(() => {
    if (context.dialogManager.hasOpenDialogsForPage(page) && !page.isClosed()) {
      setTimeout(pollDialog, DIALOG_POLL_INTERVAL_MS).unref();
    } else {
      emitEvent('Page.javascriptDialogClosed');
    }
  });
  /** @param {import('./playwright').Dialog} dialog */
  function onDialog(dialog) {
    if (!api.checkMembers(dialog, 'Dialog', ['page', 'type', 'message'])) return;
    if (dialog.page() !== page) return;
    emitEvent('Page.javascriptDialogOpening', { type: dialog.type(), message: dialog.message() });
    pollDialog();
  }
  return { onDialog: log.guard(onDialog) };
}

/**
 * Starts forwarding the errors of `page`, and returns a callback that stops it.
 * @param {Page} page
 * @param {EmitEvent} emitEvent
 */
function forwardPageErrors(page, emitEvent) {
  const context = page.browserContext;
  const listeners = createContextListeners(page, emitEvent);
  const dialogListener = createDialogListener(page, emitEvent);
  // A missing event loses only its own causes, so it is reported and the page is still recorded.
  const eventNames = listeners.map(([name]) => name);
  checkEvents(context, 'BrowserContext', eventNames);
  checkEvents(page, 'Page', ['crash']);
  for (const [name, listener] of listeners) context.on(name, listener);
  page.instrumentation.addListener(dialogListener, context);
  const onCrash = log.guard(() => emitEvent('Inspector.targetCrashed'));
  page.once('crash', onCrash);
  return () => {
    for (const [name, listener] of listeners) context.off(name, listener);
    page.instrumentation.removeListener(dialogListener);
  };
}

module.exports = { forwardPageErrors };
