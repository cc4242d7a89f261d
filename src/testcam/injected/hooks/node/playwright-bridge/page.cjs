// One page of Playwright's, as a DevTools session.
'use strict';
const { getPendingCapture } = require('../failures.cjs');
const { Logger } = require('../log.cjs');
const { OBSERVER_INSTALL_TIMEOUT_MS } = require('../timeouts.cjs');
const { PageCapturer } = require('./capturer.cjs');
const { Observers } = require('./observers.cjs');
const { forwardPageErrors } = require('./page-errors.cjs');
const { api, hasNewDocument } = require('./private-api.cjs');

/**
 * @typedef {import('./playwright').CallArgument} CallArgument
 *
 * @typedef {object} CommandParams The parameters of all commands. Each command has only its own.
 * @property {boolean} masked
 * @property {string} name
 * @property {string} executionContextName
 * @property {string} source
 * @property {number} contextId
 * @property {string} expression
 * @property {string} frameId
 * @property {string} backendNodeId
 * @property {number} quality
 */

const log = new Logger('playwright-bridge.page');
/** The calls that show which page a test is using. */
const ACTIVITY_CALL =
  /^(Frame|ElementHandle)\.|^Page\.(mouse|keyboard|touch|reload|go|bringToFront|screenshot|expect)/;
const NAVIGATION_CALL = /^(goto|reload|goBack|goForward)$/;

class BridgedPage {
  #page;
  #id;
  #emitEvent;
  #observers;
  #capturer;
  #stopForwardingErrors;
  /** Whether the test, and not the page itself, started the current navigation. */
  #isTestNavigating = false;
  #resolveObserverInstalled = () => {};
  /** @type {Promise<void>} */
  #observerInstalled = new Promise((resolve) => (this.#resolveObserverInstalled = resolve));
  /** Playwright awaits `onBeforeCall` before each of the suite's calls, to any page. */
  #callListener = {
    onBeforeCall: log.guard((/** @type {CallArgument[]} */ ...rest) => this.#delayCall(rest)),
  };

  /**
   * @param {import('./playwright').Page} page
   * @param {string} id The id of the session, the target and the main frame.
   * @param {import('./playwright').EmitEvent} emitEvent
   * @param {unknown} progress The first argument of Playwright's own methods.
   */
  constructor(page, id, emitEvent, progress) {
    this.#page = page;
    this.#id = id;
    this.#emitEvent = emitEvent;
    this.#observers = new Observers(page, id, emitEvent, progress);
    this.#capturer = new PageCapturer(page, this.#observers, emitEvent, progress);
    this.#stopForwardingErrors = forwardPageErrors(page, emitEvent);
    setTimeout(this.#resolveObserverInstalled, OBSERVER_INSTALL_TIMEOUT_MS).unref();
    page.mainFrame().on('internalnavigation', log.guard(this.#onNavigation.bind(this)));
    page.instrumentation.addListener(this.#callListener, null);
  }

  /**
   * Delays a call until a failure has been captured, and until this page has its observer.
   * @param {CallArgument[]} parameters
   */
  async #delayCall(parameters) {
    await getPendingCapture();
    const target = parameters.find((parameter) => parameter?.attribution);
    if (!target) api.reportMissing('SdkObject.attribution');
    if (target?.attribution?.page !== this.#page) return;
    await this.#observerInstalled;
    const metadata = parameters[0].metadata || parameters[1];
    if (!api.checkMembers(metadata, 'Progress.metadata', ['type', 'method'])) return;
    if (NAVIGATION_CALL.test(String(metadata.method))) this.#isTestNavigating = true;
    if (!ACTIVITY_CALL.test(`${metadata.type}.${metadata.method}`)) return;
    this.#capturer.isPageUsed ||= !this.#isTestNavigating;
    this.#capturer.resetBackoff();
    this.#emitEvent('Relay.attend', { targetId: this.#id, time: Date.now() / 1000 });
  }

  /** @param {import('./playwright').NavigationEvent} event */
  #onNavigation(event) {
    if (event.error) return;
    const frameId = this.#id;
    if (!hasNewDocument(event)) {
      this.#emitEvent('Page.navigatedWithinDocument', { frameId });
    } else {
      if (!this.#isTestNavigating) this.#emitEvent('Page.frameRequestedNavigation', { frameId });
      this.#emitEvent('Page.frameNavigated', { frame: { id: frameId, url: event.url } });
    }
    this.#isTestNavigating = false;
  }

  /**
   * Returns the result of a DevTools command. Any command that is not listed only enables events,
   * which are sent anyway, or concerns a view that only Chromium has.
   * @param {string} method
   * @param {CommandParams} params
   */
  handleCommand(method, params) {
    const [observers, capturer] = [this.#observers, this.#capturer];
    switch (method) {
      case 'Relay.configure':
        capturer.requiresScan = params.masked;
        return {};
      case 'Runtime.addBinding':
        observers.binding = params;
        return {};
      case 'Page.addScriptToEvaluateOnNewDocument':
        return observers.installScript(params.source).then(this.#resolveObserverInstalled);
      case 'Runtime.evaluate':
        return observers
          .evaluateInContext(params.contextId, params.expression)
          .then((value) => ({ result: { value } }));
      case 'DOM.getFrameOwner':
        return { backendNodeId: params.frameId };
      case 'DOM.getBoxModel':
        return observers.getBoxModel(params.backendNodeId).then((model) => ({ model }));
      case 'Page.getLayoutMetrics':
        return { cssVisualViewport: {} };
      case 'Page.captureScreenshot':
        return capturer.captureScreenshot(params.quality);
      case 'Page.startScreencast':
        return capturer.startScreencast(params.quality);
      case 'Page.stopScreencast':
        return capturer.stopScreencast();
      case 'Page.screencastFrameAck':
        return capturer.acknowledgeFrame();
      default:
        return {};
    }
  }

  dispose() {
    this.#resolveObserverInstalled();
    this.#page.instrumentation.removeListener(this.#callListener);
    this.#observers.close();
    this.#capturer.close();
    this.#stopForwardingErrors();
  }
}

module.exports = { BridgedPage };
