// Measures where sensitive content is, on every frame from before a screenshot until after it.
import type { Edges, Measurement } from '../protocol';
import { ALL_MUTATIONS, listAncestors, waitForAnimationFrame } from './dom';
import { suppressErrors, type WindowListeners } from './events';
import { measureBorderBox, measurePaintedBox, mergeBoxes, UNBOUNDED_PX } from './geometry';
import type { DomRoots } from './roots';
import type { RedactionScanner } from './scanner';
import type { SensitiveContent } from './sensitive-content';
import { findUnreadableRegions } from './unreadable-regions';

/** The compositor scrolls and animates by itself. Over a longer gap, the distance is unknown. */
const MAX_SAMPLE_GAP_MS = 120;
const SCROLL_DURATION_MS = 300;
const ANIMATION_MARGIN_PX = 8;
/** The keys of a keyframe that do not move its element. */
const STATIONARY_PROPERTY =
  /^(offset|computedOffset|easing|composite|opacity|visibility|fill|stroke.*|.*[cC]olor|background.*|.*[sS]hadow)$/;

/** The positions of one node during a measurement. */
interface Track {
  /** The box around all of them. */
  bounds: Edges;
  lastBox: Edges;
  /** The longest move of an edge between two samples. */
  maxStepPx: number;
  isAnimated: boolean;
}
type Tracks = Map<Node, Track>;

interface MeasurementState {
  startMs: number;
  lastFrameMs: number;
  maxGapMs: number;
  hasSensitiveContent: boolean;
  hadViewTransition: boolean;
  contentTracks: Tracks;
  frameTracks: Tracks;
}

const hasMovement = (tracks: Tracks) =>
  [...tracks.values()].some((track) => track.maxStepPx || track.isAnimated);

const isInViewTransition = () =>
  CSS.supports('selector(:active-view-transition)') &&
  Boolean(document.querySelector(':active-view-transition'));

/** Returns the targets of those `animations` that can change a position or a size. */
function listMovingElements(animations: Animation[]): Element[] {
  return animations.flatMap((animation) => {
    const effect = animation.effect as KeyframeEffect;
    const properties = effect.getKeyframes().flatMap(Object.keys);
    return properties.every((name) => STATIONARY_PROPERTY.test(name)) ? [] : (effect.target ?? []);
  });
}

function updateTrack(tracks: Tracks, node: Node, box: Edges | null, moving: Element[]): void {
  if (!box) return;
  const track = tracks.get(node) ?? { bounds: box, lastBox: box, maxStepPx: 0, isAnimated: false };
  const steps = box.map((edge, side) => Math.abs(edge - track.lastBox[side]));
  track.maxStepPx = Math.max(track.maxStepPx, ...steps);
  track.isAnimated ||= moving.some(
    (element) => node.contains(element) || listAncestors(node).includes(element),
  );
  track.bounds = mergeBoxes(track.bounds, box);
  track.lastBox = box;
  tracks.set(node, track);
}

export class MaskMeasurer {
  readonly #roots: DomRoots;
  readonly #content: SensitiveContent;
  readonly #scanner: RedactionScanner;
  readonly #mutationObserver = new MutationObserver(
    suppressErrors(() => this.#state && this.#samplePositions(this.#state)),
  );
  #state: MeasurementState | null = null;
  #lastHorizontalScrollMs = -Infinity;
  #lastVerticalScrollMs = -Infinity;

  constructor(
    listeners: WindowListeners,
    roots: DomRoots,
    content: SensitiveContent,
    scanner: RedactionScanner,
  ) {
    this.#roots = roots;
    this.#content = content;
    this.#scanner = scanner;
    for (const type of ['wheel', 'scroll', 'touchmove'] as const) {
      listeners.addTrustedListener(type, (event) => {
        this.#lastVerticalScrollMs = performance.now();
        if ((event as WheelEvent).deltaX) this.#lastHorizontalScrollMs = performance.now();
      });
    }
  }

  /** Starts to sample positions at each animation frame and each mutation. */
  beginMeasurement(): boolean {
    this.endMeasurement();
    this.#roots.discoverRoots();
    const now = performance.now();
    const state: MeasurementState = {
      startMs: now,
      lastFrameMs: now,
      maxGapMs: 0,
      hasSensitiveContent: false,
      hadViewTransition: false,
      contentTracks: new Map(),
      frameTracks: new Map(),
    };
    this.#state = state;
    for (const root of this.#roots.all) this.#mutationObserver.observe(root, ALL_MUTATIONS);
    const onFrame = suppressErrors((): void => {
      if (this.#state !== state) return;
      requestAnimationFrame(onFrame);
      this.#sampleFrame(state);
    });
    onFrame();
    return true;
  }

  /** Like `waitForAnimationFrame`, but returns false at once if no position matters. */
  waitForPositions(): Promise<boolean> | false {
    const state = this.#state;
    if (!state) return false;
    this.#samplePositions(state);
    return (state.hasSensitiveContent || state.frameTracks.size > 0) && waitForAnimationFrame();
  }

  /** Stops sampling and returns the result, or null if no measurement has begun. */
  endMeasurement(): Measurement | null {
    const state = this.#state;
    if (!state) return null;
    this.#sampleFrame(state);
    this.#mutationObserver.disconnect();
    this.#state = null;
    const { contentTracks, frameTracks } = state;
    const hasSensitiveContent = state.hasSensitiveContent || this.#scanner.isUnobservable;
    this.#scanner.setScanResult(hasSensitiveContent);

    const scrollCutoffMs = state.startMs - SCROLL_DURATION_MS;
    const isScrollingHorizontally = this.#lastHorizontalScrollMs > scrollCutoffMs;
    const isScrollingVertically = this.#lastVerticalScrollMs > scrollCutoffMs;
    const isScrolling = isScrollingHorizontally || isScrollingVertically;
    const boxes = [...contentTracks.values()].map(({ bounds, maxStepPx, isAnimated }): Edges => {
      const margin = maxStepPx + (isAnimated ? ANIMATION_MARGIN_PX : 0);
      const x = isScrollingHorizontally ? UNBOUNDED_PX : margin;
      const y = isScrollingVertically ? UNBOUNDED_PX : margin;
      return [bounds[0] - x, bounds[1] - y, bounds[2] + x, bounds[3] + y];
    });
    const hasMissedMovement = hasMovement(contentTracks) && state.maxGapMs > MAX_SAMPLE_GAP_MS;
    const { boxes: unreadableBoxes, size } = findUnreadableRegions(this.#roots, this.#content);
    return {
      hasSensitiveContent,
      boxes,
      hasMovingMasks: contentTracks.size > 0 && (isScrolling || hasMovement(contentTracks)),
      isUnreliable:
        hasSensitiveContent &&
        (state.hadViewTransition || isInViewTransition() || hasMissedMovement),
      hasMovingFrames: frameTracks.size > 0 && (isScrolling || hasMovement(frameTracks)),
      size,
      unreadableBoxes,
    };
  }

  #sampleFrame(state: MeasurementState): void {
    const now = performance.now();
    state.maxGapMs = Math.max(state.maxGapMs, now - state.lastFrameMs);
    state.lastFrameMs = now;
    this.#samplePositions(state);
  }

  #samplePositions(state: MeasurementState): void {
    const roots = this.#roots;
    roots.discoverRoots();
    // A view transition shows a snapshot of what the page had before.
    if (this.#scanner.requiresMasking && isInViewTransition()) {
      state.hasSensitiveContent = state.hadViewTransition = true;
    }
    if (this.#content.attributes.isShownInBrowserUi()) state.hasSensitiveContent = true;
    const moving = listMovingElements(roots.listRunningAnimations());
    for (const node of this.#content.findNodes(roots.all)) {
      state.hasSensitiveContent = true;
      updateTrack(state.contentTracks, node, measurePaintedBox(node), moving);
    }
    for (const frame of roots.queryAll('iframe, frame')) {
      updateTrack(state.frameTracks, frame, measureBorderBox(frame), moving);
    }
  }
}
