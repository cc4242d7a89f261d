// Keeps testcam's observer in each frame of a Playwright page, in Playwright's utility world, which
// the page's scripts cannot see. The observer arrives only after a document has started to load.
'use strict';
const { parseJson, replaceLoneSurrogates, serializeJson } = require('../json.cjs');
const { Logger } = require('../log.cjs');
const { installReportQueue, measureFrameElement } = require('./in-page.cjs');
const { api, checkExecutionContext, hasNewDocument } = require('./private-api.cjs');

/**
 * @typedef {import('./playwright').Frame} Frame
 * @typedef {import('./playwright').ExecutionContext} ExecutionContext
 * @typedef {import('./in-page.cjs').Edges} Edges
 */

const log = new Logger('playwright-bridge.observers');
/** A document that is unloading can still answer those requests for reports that it already has. */
const CONCURRENT_REQUEST_COUNT = 3;
const RETRY_INTERVAL_MS = 50;

function waitBeforeRetry() {
  return new Promise((resolve) => setTimeout(resolve, RETRY_INTERVAL_MS).unref());
}

/**
 * Returns the four corners of a box, clockwise from its top left, as DevTools lists them.
 * @param {Edges} edges
 */
function toQuad([left, top, right, bottom]) {
  return [left, top, right, top, right, bottom, left, bottom];
}

class Observers {
  /** The name of the binding that the observer reports to, and the name of its world. */
  binding = { name: '', executionContextName: '' };
  /** Incremented whenever a frame or a document is added or removed. */
  changeCount = 0;

  #page;
  #mainFrameId;
  #emitEvent;
  #progress;
  /** @type {Map<string, Frame>} */
  #frames = new Map();
  /**
   * The documents that have the observer, by context id.
   * @type {Map<number, { frame: Frame, executionContext: ExecutionContext }>}
   */
  #documents = new Map();
  /** @type {WeakMap<Frame, import('./playwright').ElementHandle>} */
  #frameElements = new WeakMap();
  #lastId = 0;
  #script = '';
  #isClosed = false;

  /**
   * @param {import('./playwright').Page} page
   * @param {string} mainFrameId
   * @param {import('./playwright').EmitEvent} emitEvent
   * @param {unknown} progress
   */
  constructor(page, mainFrameId, emitEvent, progress) {
    this.#page = page;
    this.#mainFrameId = mainFrameId;
    this.#emitEvent = emitEvent;
    this.#progress = progress;
  }

  /**
   * Runs `script` in each current and future document. A later script only changes the observer's
   * settings.
   * @param {string} script
   */
  async installScript(script) {
    const isFirstScript = !this.#script;
    this.#script = script;
    const injections = [...this.#documents.values()].map(({ executionContext }) =>
      this.#injectScript(executionContext).catch((error) =>
        log.logExpectedError("The observer's settings were not updated", error),
      ),
    );
    await Promise.all(injections);
    if (!isFirstScript) return;
    const observeFrame = log.guard(this.#observeFrame.bind(this));
    this.#page.on('frameattached', observeFrame);
    for (const frame of this.#page.frames()) observeFrame(frame);
  }

  /** @param {ExecutionContext} executionContext */
  #injectScript(executionContext) {
    const setup = `(${installReportQueue})(${serializeJson(this.binding.name)})`;
    return executionContext.rawEvaluateJSON(`${setup};\n${this.#script};\n0`);
  }

  /**
   * Installs the observer in each document of `frame`, until the frame is removed.
   * @param {Frame} frame
   */
  async #observeFrame(frame) {
    const frameId = frame.parentFrame() ? `frame-${++this.#lastId}` : this.#mainFrameId;
    this.#frames.set(frameId, frame);
    this.changeCount++;
    /** @param {import('./playwright').NavigationEvent} event */
    const onNavigation = (event) => {
      // A frame's first document may keep the context of the empty document before it.
      if (hasNewDocument(event)) this.changeCount++;
    };
    frame.on('internalnavigation', log.guard(onNavigation));
    while (!this.#isClosed && !this.#page.isClosed() && this.#page.frames().includes(frame)) {
      try {
        const executionContext = await frame.context('utility');
        // The frame then has no observer, so the page is withheld.
        if (!checkExecutionContext(executionContext)) break;
        await this.#observeDocument(frame, frameId, executionContext);
      } catch (error) {
        log.logExpectedError('A document has gone', error);
        await waitBeforeRetry();
      }
    }
    this.#frames.delete(frameId);
  }

  /**
   * Forwards the reports of one document, and throws once it has gone.
   * @param {Frame} frame
   * @param {string} frameId
   * @param {ExecutionContext} executionContext
   */
  async #observeDocument(frame, frameId, executionContext) {
    let injectedScript;
    while (injectedScript !== this.#script) {
      injectedScript = this.#script;
      await this.#injectScript(executionContext);
    }
    const id = ++this.#lastId;
    this.#documents.set(id, { frame, executionContext });
    this.changeCount++;
    const context = { id, name: this.binding.executionContextName, auxData: { frameId } };
    this.#emitEvent('Runtime.executionContextCreated', { context });
    const pollReports = async () => {
      while (!this.#isClosed) {
        const expression = 'testcamReports.waitForReports()';
        this.#forwardReports(id, await executionContext.evaluateExpression(expression, {}));
      }
    };
    try {
      await Promise.all(Array.from({ length: CONCURRENT_REQUEST_COUNT }, pollReports));
    } finally {
      this.#documents.delete(id);
      this.changeCount++;
      this.#emitEvent('Runtime.executionContextDestroyed', { executionContextId: id });
    }
  }

  /**
   * @param {number} executionContextId
   * @param {string[]} reports Each is JSON text.
   */
  #forwardReports(executionContextId, reports) {
    const { name } = this.binding;
    for (const payload of reports.map(replaceLoneSurrogates)) {
      this.#emitEvent('Runtime.bindingCalled', { name, payload, executionContextId });
    }
  }

  /**
   * Returns the value of `expression` in the context `id`. Earlier reports are forwarded first, as
   * they would be by a real binding.
   * @param {number} id
   * @param {string} expression
   * @returns {Promise<unknown>}
   */
  async evaluateInContext(id, expression) {
    const executionContext = this.#documents.get(id)?.executionContext;
    if (!executionContext) throw new Error(`Context ${id} no longer exists`);
    const wrapper = `(async () => JSON.stringify([await (${expression}), testcamReports.drainReports()]))()`;
    const [value, reports] = parseJson(await executionContext.evaluateExpression(wrapper, {}));
    this.#forwardReports(id, reports);
    return value;
  }

  /**
   * Returns the value of `expression` in each document, the main frame's first.
   * @param {string} expression
   */
  evaluateInAllContexts(expression) {
    /** @param {number} id */
    const isMainFrame = (id) => this.#documents.get(id)?.frame === this.#page.mainFrame();
    const ids = [...this.#documents.keys()];
    ids.sort((first, second) => Number(isMainFrame(second)) - Number(isMainFrame(first)));
    return Promise.all(ids.map((id) => this.evaluateInContext(id, expression)));
  }

  /**
   * Returns whether a frame that may be inside `viewport` has no observer. A frame that loads lazily
   * has none while it is outside.
   * @param {import('./playwright').Size | undefined} viewport
   */
  async hasUnobservedFrame(viewport) {
    const observedFrames = new Set([...this.#documents.values()].map(({ frame }) => frame));
    for (const frame of this.#page.frames()) {
      if (observedFrames.has(frame)) continue;
      const parent = frame.parentFrame();
      if (!viewport || !parent || !observedFrames.has(parent)) return true;
      const [left, top, right, bottom] = (await this.#measureFrame(frame)).border;
      const overlapsX = Math.max(left, 0) < Math.min(right, viewport.width);
      const overlapsY = Math.max(top, 0) < Math.min(bottom, viewport.height);
      if (overlapsX && overlapsY) return true;
    }
    return false;
  }

  /**
   * Returns the geometry of `frame` in the page's viewport.
   * @param {Frame} frame
   * @returns {Promise<import('./in-page.cjs').FrameGeometry>}
   */
  async #measureFrame(frame) {
    const parent = frame.parentFrame();
    if (!parent) throw new Error('The frame has no parent');
    let element = this.#frameElements.get(frame);
    if (!element) {
      const handle = await frame.frameElement(this.#progress);
      element = (await (await parent.context('utility')).adoptIfNeeded(handle)) || handle;
      this.#frameElements.set(frame, element);
    }
    if (!api.checkMembers(element, 'ElementHandle', ['evaluate'])) {
      throw new Error('The frame cannot be measured');
    }
    const inner = await element.evaluate(measureFrameElement);
    if (!parent.parentFrame()) return inner;
    const outer = await this.#measureFrame(parent);
    if (!outer.isAxisAligned) return outer;
    /** @param {Edges} edges */
    const toViewport = (edges) =>
      edges.map((edge, index) =>
        index % 2 ? outer.content[1] + edge * outer.scaleY : outer.content[0] + edge * outer.scaleX,
      );
    return {
      ...inner,
      scaleX: inner.scaleX * outer.scaleX,
      scaleY: inner.scaleY * outer.scaleY,
      border: toViewport(inner.border),
      content: toViewport(inner.content),
    };
  }

  /**
   * Returns the DevTools box model of the element of the frame `frameId`.
   * @param {string} frameId
   */
  async getBoxModel(frameId) {
    const frame = this.#frames.get(frameId);
    if (!frame) throw new Error(`Frame ${frameId} no longer exists`);
    const { isAxisAligned, layoutWidth, border, content } = await this.#measureFrame(frame);
    if (!layoutWidth) throw new Error(`Frame ${frameId} is not laid out`);
    if (isAxisAligned) {
      return { width: layoutWidth, border: toQuad(border), content: toQuad(content) };
    }
    // Corners in any other order than those of an axis-aligned box make testcam mask all of it.
    const [left, top, right, bottom] = border;
    return { width: 0, border: toQuad(border), content: toQuad([right, bottom, left, top]) };
  }

  close() {
    this.#isClosed = true;
  }
}

module.exports = { Observers, waitBeforeRetry };
