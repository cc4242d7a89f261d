// Tracks when the page changes, so that a change is captured at once, and before the page closes.
import type { Motion } from '../protocol';
import { ALL_MUTATIONS, isTopFrame, waitForAnimationFrame } from './dom';
import { sendReport, suppressErrors, type WindowListeners } from './events';
import type { DomRoots } from './roots';

/** A document that has not changed for this long is not the cause of new frames. */
const IDLE_S = 0.06;
/** The compositor animates without the page, so its frames can precede a change's by this much. */
const COMPOSITOR_LEAD_S = 0.03;

const getEpochSeconds = () => Date.now() / 1000;

export class PaintTracker {
  readonly #roots: DomRoots;
  readonly #mutationObserver = new MutationObserver(suppressErrors(() => this.#handleChange()));
  /** The change that has not been painted yet. */
  #pendingChange: { time: number; paintTime: Promise<number | undefined> } | null = null;
  #lastPaintTime = 0;
  /** Whether Python has been told that the DOM is idle, and so may have lowered the frame rate. */
  #hasReportedIdle = false;

  constructor(listeners: WindowListeners, roots: DomRoots) {
    this.#roots = roots;
    // What a click or a key draws on a canvas causes no mutation.
    for (const type of ['input', 'scroll', 'load', 'click', 'keydown'] as const) {
      listeners.addListener(type, () => this.#handleChange());
    }
    suppressErrors(() => this.#handleChange())();
  }

  /** Returns when the page began to paint its latest change, or 0. It waits for that paint. */
  async getLastPaintTime(): Promise<number> {
    const change = this.#pendingChange;
    let time = this.#lastPaintTime;
    // A frame that is outside the viewport may never paint.
    if (change) time = isTopFrame() ? ((await change.paintTime) ?? 0) : change.time;
    return time && this.#roots.listRunningAnimations().length ? time + COMPOSITOR_LEAD_S : time;
  }

  classifyMotion(): Motion {
    this.#hasReportedIdle ||=
      !this.#pendingChange && getEpochSeconds() - this.#lastPaintTime > IDLE_S;
    if (!this.#hasReportedIdle) return 'transient';
    const animations = this.#roots.listRunningAnimations();
    if (animations.some(({ effect }) => effect!.getComputedTiming().endTime !== Infinity)) {
      return 'transient';
    }
    return animations.length ? 'infinite-animation' : 'none';
  }

  /** One change is enough for each frame, so this stops observing until the next frame. */
  #handleChange(): void {
    if (this.#pendingChange) return;
    if (this.#hasReportedIdle) sendReport({ kind: 'dom-change' });
    this.#hasReportedIdle = false;
    this.#mutationObserver.disconnect();
    const paintTime = Promise.resolve(waitForAnimationFrame()).then(
      suppressErrors((hasFrameBegun) => {
        this.#pendingChange = null;
        for (const root of new Set(this.#roots.all).add(document)) {
          this.#mutationObserver.observe(root, ALL_MUTATIONS);
        }
        return hasFrameBegun ? (this.#lastPaintTime = getEpochSeconds()) : 0;
      }),
    );
    this.#pendingChange = { time: getEpochSeconds(), paintTime };
  }
}
