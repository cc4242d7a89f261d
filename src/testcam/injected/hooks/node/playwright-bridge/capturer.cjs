// Captures the frames of one Playwright page. Its screencast is shared with the user's video and
// trace.
'use strict';
const { Logger } = require('../log.cjs');
const { UNOBSERVED_FRAME_TIMEOUT_MS } = require('../timeouts.cjs');
const { waitBeforeRetry } = require('./observers.cjs');
const { api } = require('./private-api.cjs');

/**
 * @typedef {import('./playwright').Size} Size
 * @typedef {{ image: Buffer, timestamp: number }} CapturedFrame
 */

const log = new Logger('playwright-bridge.capturer');
/** A stock Firefox sends screenshots whether or not they changed. Duplicates are slowed down. */
const MIN_BACKOFF_MS = 40;
const MAX_BACKOFF_MS = 320;
const BACKOFF_FACTOR = 1.5;
/** Calls the observer, and evaluates to whether its document has content that must be masked. */
const SCAN_EXPRESSION = 'testcam.scanPage()';

class PageCapturer {
  /** Whether the run masks anything. */
  requiresScan = true;
  /** Whether the test has done anything in the page except navigate it. */
  isPageUsed = false;
  /** Called when testcam has received the last frame. */
  acknowledgeFrame = () => {};
  /** Ends the wait after a duplicate frame. */
  resetBackoff = () => {};

  #page;
  #observers;
  #emitEvent;
  #progress;
  #addClient;
  #removeClient;
  /** @type {import('./playwright').ScreencastClient | undefined} */
  #client;
  #isRunning = false;
  #resumeSending = () => {};
  /** @type {CapturedFrame | undefined} */
  #unsentFrame;
  /** @type {Promise<void> | undefined} */
  #sendLoop;
  /** @type {Buffer | undefined} */
  #lastImage;
  /** The observers' `changeCount` at the last frame. */
  #lastChangeCount = -1;
  #backoffMs = MIN_BACKOFF_MS;
  /** @type {Size | undefined} */
  #measuredViewport;
  /** @type {number | undefined} */
  #unobservedSinceMs;
  #creationTimeMs = Date.now();

  /**
   * @param {import('./playwright').Page} page
   * @param {import('./observers.cjs').Observers} observers
   * @param {import('./playwright').EmitEvent} emitEvent
   * @param {unknown} progress
   */
  constructor(page, observers, emitEvent, progress) {
    this.#page = page;
    this.#observers = observers;
    this.#emitEvent = emitEvent;
    this.#progress = progress;
    this.#addClient = page.screencast.addClient.bind(page.screencast);
    this.#removeClient = page.screencast.removeClient.bind(page.screencast);
    // The first client sets the size and the quality for all. That must be the user's while there
    // is one, and testcam's again afterwards.
    page.screencast.addClient = (...parameters) =>
      this.#withoutOwnClient(() => this.#addClient(...parameters));
    page.screencast.removeClient = (...parameters) =>
      this.#withoutOwnClient(() => this.#removeClient(...parameters));
  }

  /**
   * Calls `action` while testcam's client is unsubscribed.
   * @template Result
   * @param {() => Result} action
   */
  #withoutOwnClient(action) {
    log.tryCall(() => this.#unsubscribeClient());
    try {
      return action();
    } finally {
      log.tryCall(() => this.#client && !this.#page.isClosed() && this.#addClient(this.#client));
    }
  }

  #unsubscribeClient() {
    if (this.#client) this.#removeClient(this.#client);
  }

  #getViewport() {
    return this.#page.emulatedSize()?.viewport || this.#measuredViewport;
  }

  /**
   * testcam stops and starts often, and a restart is expensive in these browsers. So the screencast
   * is restarted only if no frame has arrived since the stop, or if the size has changed.
   * @param {number} quality
   */
  startScreencast(quality) {
    const size = this.#getViewport();
    const lastSize = this.#client?.size;
    this.#isRunning = true;
    this.#lastImage = undefined;
    if (
      !this.#unsentFrame ||
      size?.width !== lastSize?.width ||
      size?.height !== lastSize?.height
    ) {
      this.#unsubscribeClient();
      const receiveFrame = log.guard(this.#receiveFrame.bind(this));
      this.#client = { size, quality, onFrame: receiveFrame, dispose: () => {} };
      this.#addClient(this.#client);
    }
    this.#resumeSending();
    this.resetBackoff();
  }

  stopScreencast() {
    this.#isRunning = false;
    this.acknowledgeFrame();
  }

  close() {
    this.#unsubscribeClient();
    this.#client = undefined;
    this.#unsentFrame = undefined;
    this.stopScreencast();
  }

  /**
   * Playwright requests the next frame as soon as the promise of any of its clients resolves.
   * @param {import('./playwright').ScreencastFrame} frame
   */
  #receiveFrame(frame) {
    // Without the frame's time, a later scan could vouch for an earlier state of the page.
    if (!api.checkMembers(frame, 'ScreencastFrame', ['buffer', 'frameSwapWallTime'])) {
      return undefined;
    }
    // Before 1.63, Playwright passes on whatever clock the browser has.
    const isWallTime = frame.frameSwapWallTime > this.#creationTimeMs;
    const timeMs = isWallTime ? frame.frameSwapWallTime : Date.now();
    this.#unsentFrame = { image: frame.buffer, timestamp: timeMs / 1000 };
    this.#sendLoop ||= this.#sendFrames()
      .catch((error) => log.logExpectedError('A frame was not sent', error))
      .then(() => (this.#sendLoop = undefined));
    return this.#sendLoop;
  }

  async #sendFrames() {
    while (this.#unsentFrame) {
      if (!this.#isRunning) {
        await new Promise((resolve) => (this.#resumeSending = () => resolve(undefined)));
      }
      const frame = this.#unsentFrame;
      if (!frame) return;
      const isDuplicate =
        this.#lastImage?.equals(frame.image) &&
        this.#lastChangeCount === this.#observers.changeCount;
      this.#unsentFrame = undefined;
      this.#lastImage = frame.image;
      await (isDuplicate || this.#isNewTab() ? this.#waitForBackoff() : this.#sendFrame(frame));
    }
  }

  /** A new tab has nothing to show, and its first document would interrupt the scan. */
  #isNewTab() {
    return !this.isPageUsed && /^(about:blank)?$/.test(this.#page.mainFrame().url());
  }

  /** @returns {Promise<void>} */
  #waitForBackoff() {
    return new Promise((resolve) => {
      setTimeout(resolve, this.#backoffMs).unref();
      this.#backoffMs = Math.min(this.#backoffMs * BACKOFF_FACTOR, MAX_BACKOFF_MS);
      this.resetBackoff = () => {
        this.#backoffMs = MIN_BACKOFF_MS;
        resolve();
      };
    });
  }

  /** @param {CapturedFrame} frame */
  async #sendFrame({ image, timestamp }) {
    this.#backoffMs = MIN_BACKOFF_MS;
    const { changeCount } = this.#observers;
    const isClean = await this.#isScanClean();
    // After a change, the frame may show a document from before its observer was installed, or one
    // whose last report was lost.
    const isVerified = isClean && this.#lastChangeCount === this.#observers.changeCount;
    if (this.requiresScan && !isVerified) this.#emitEvent('Relay.doubt');
    this.#lastChangeCount = changeCount;
    const viewport = this.#getViewport();
    if (!this.#client || !viewport?.width) return;
    const metadata = { timestamp, deviceWidth: viewport.width, deviceHeight: viewport.height };
    await new Promise((resolve) => {
      this.acknowledgeFrame = () => resolve(undefined);
      const data = image.toString('base64');
      this.#emitEvent('Page.screencastFrame', { data, sessionId: 0, metadata });
    });
  }

  /**
   * Returns whether a scan of every document found nothing to mask. It retries while the page is
   * between two documents, since the page would otherwise be withheld for that time.
   */
  async #isScanClean() {
    const deadline = Date.now() + UNOBSERVED_FRAME_TIMEOUT_MS;
    while (this.#client && Date.now() < deadline) {
      try {
        const results = await this.#evaluateEverywhere(this.requiresScan ? SCAN_EXPRESSION : '0');
        return !results.some(Boolean);
      } catch (error) {
        log.logExpectedError('A scan failed', error);
      }
      await waitBeforeRetry();
    }
    return false;
  }

  /**
   * Returns the value of `expression` in each document, and measures the viewport. With
   * `requiresScan`, it throws if a visible frame has no observer.
   * @param {string} expression
   */
  async #evaluateEverywhere(expression) {
    const results = /** @type {[unknown, number, number][]} */ (
      await this.#observers.evaluateInAllContexts(`[${expression}, innerWidth, innerHeight]`)
    );
    this.#measuredViewport = results[0] && { width: results[0][1], height: results[0][2] };
    if (this.requiresScan && (await this.#observers.hasUnobservedFrame(this.#getViewport()))) {
      this.#unobservedSinceMs ??= Date.now();
      const isOverdue = Date.now() - this.#unobservedSinceMs > UNOBSERVED_FRAME_TIMEOUT_MS;
      if (isOverdue) this.#emitEvent('Relay.blind');
      throw new Error('A visible frame has no observer');
    }
    this.#unobservedSinceMs = undefined;
    return results.map(([value]) => value);
  }

  /** @param {number} quality */
  async captureScreenshot(quality) {
    const [scrollXBefore] = await this.#evaluateEverywhere('scrollX');
    const viewport = this.#getViewport();
    if (!viewport) throw new Error('The size of the viewport is not known yet');
    const image = await this.#page.delegate.takeScreenshot(
      this.#progress,
      'jpeg',
      undefined,
      { x: 0, y: 0, ...viewport },
      quality,
      true,
      'css',
    );
    // Firefox draws the part of the document that was in view at the request. The observer allows
    // for that only vertically.
    const [scrollXAfter] = await this.#evaluateEverywhere('scrollX');
    if (this.requiresScan && scrollXBefore !== scrollXAfter) {
      throw new Error('The page scrolled horizontally during the screenshot');
    }
    return { data: image.toString('base64') };
  }
}

module.exports = { PageCapturer };
