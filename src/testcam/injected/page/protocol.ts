// The messages between Python and the scripts that run in pages. injected/page_script.py builds the
// settings, and capture/browser decodes the reports and results. Lengths are in device-independent
// pixels, and times in seconds since the epoch.

export type Point = [x: number, y: number];
export type Size = [width: number, height: number];
export type Edges = [left: number, top: number, right: number, bottom: number];

/** When an occurrence of a hashed text counts as a match. */
export const enum MatchRule {
  /** Anywhere, character for character. */
  Exact = 0,
  /** Anywhere, ignoring case and whitespace. */
  Normalized = 1,
  /** Unless it is part of a longer word. */
  WholeWord = 2,
  /** Only as a text of its own, or directly after `Settings.labelPattern`. */
  Standalone = 3,
}

/** `prefix` hashes the first four normalized characters, and `digest` all `length` characters. */
export type SecretHash = [prefix: number, length: number, digest: number, rule: MatchRule];

export interface Settings {
  autoMask: boolean;
  selectors: string[];
  secrets: SecretHash[];
  /** A regular expression for the end of a text that introduces a password. */
  labelPattern: string;
}

export interface PointerPosition {
  screen?: Point;
  /** In the page's viewport, or in the reporting frame's if `top` is false. */
  client?: Point;
  top?: boolean;
}

export type PointerPhase = 'down' | 'move' | 'up';
export type ScrollDirection = 'up' | 'down' | 'left' | 'right';

/** What the observer sends unprompted. `time` defaults to the time of sending. */
export type Report = { time?: number } & (
  | ({ kind: PointerPhase; finger: number } & PointerPosition)
  | ({ kind: 'scroll'; direction: ScrollDirection } & PointerPosition)
  // A typed character has no `key`.
  | { kind: 'key'; key?: string; modifiers?: string[] }
  | { kind: 'step'; text: string }
  // document.open() has replaced the page.
  | { kind: 'document-replaced' }
  // The tab has become visible.
  | { kind: 'tab-visible' }
  // The DOM has changed after the observer called it idle.
  | { kind: 'dom-change' }
  // Sensitive content may have been visible since `time`.
  | { kind: 'sensitive-content'; time: number }
  // A new shadow root or a field may have shown content that was removed before it could be seen.
  | { kind: 'unobserved' }
  // An input event is about to be handled, and a scan has just found nothing sensitive.
  | { kind: 'scanned' }
  // The frame is about to paint for the first time since 'scanned'.
  | { kind: 'painting' }
  // The value of a sensitive field or the text of a masked element, to treat as a secret.
  | { kind: 'sensitive-text'; text: string }
  // The value of a sensitive field that is still being typed.
  | { kind: 'partial-value'; text: string }
  | { kind: 'bad-selector'; text: string }
);

/** Where one frame's sensitive content was while a screenshot was captured. */
export interface Measurement {
  /** Whether the frame has sensitive content, even outside the viewport. */
  hasSensitiveContent: boolean;
  boxes: Edges[];
  /** Whether that content moved. */
  hasMovingMasks: boolean;
  /** Whether it may also have been outside `boxes`. */
  isUnreliable: boolean;
  hasMovingFrames: boolean;
  size: Size;
  /** The boxes of `UnreadableRegions`. */
  unreadableBoxes: Edges[];
}

/** The visible regions whose content no script can read. Empty unless there are secrets. */
export interface UnreadableRegions {
  boxes: Edges[];
  size: Size;
}

/** What moves: only infinite animations, something that will stop, or nothing that the DOM shows. */
export type Motion = 'infinite-animation' | 'transient' | 'none';

export type TargetState = '' | 'missing' | 'hidden' | 'disabled' | 'covered';

export interface OpenDropdown {
  box: Edges | null;
  options: string[];
}

export interface FailureState {
  /** When a driver last resolved a locator in this frame. */
  queryEpochS: number;
  targets: Edges[];
  occluder: Edges | null;
  isOffScreen: boolean;
  state: TargetState;
  openDropdown: OpenDropdown | null;
}

/** The entry points that Python and the Playwright bridge call on the global `testcam`. */
export interface Observer {
  applySettings(settings: Settings): void;
  attachListeners(): void;
  scanPage(): boolean;
  beginMeasurement(): boolean;
  waitForAnimationFrame(): Promise<boolean> | false;
  waitForPositions(): Promise<boolean> | false;
  endMeasurement(): Measurement | null;
  findUnreadableRegions(): UnreadableRegions;
  getLastPaintTime(): Promise<number>;
  classifyMotion(): Motion;
  inspectFailure(): FailureState;
}

export interface CypressStep {
  category: 'pw:api' | 'expect';
  title: string;
  subtitle: string;
}

export type CypressStepEvent = { event: 'step'; time: number; status?: 'failed' } & CypressStep;

export interface CypressEndEvent {
  event: 'end';
  title: string;
  attempt: number;
  status: 'passed' | 'failed' | 'skipped';
  message?: string;
  file?: string;
  line?: number;
  failed_ago?: number;
}

/** What the Cypress listener sends, in the format of TESTCAM_MARKS, with an `id` and a `time`. */
export type CypressEvent =
  | { event: 'start'; title: string; attempt: number }
  | CypressStepEvent
  // A command has failed, although the test may still pass.
  | { event: 'fail' }
  | CypressEndEvent;

declare global {
  /** In the observer's isolated world only. */
  var testcam: Observer;
  var testcamReport: ((json: string) => void) | undefined;
  /** True under Cypress, whose input events are not trusted. */
  var testcamScriptedInput: boolean | undefined;
  /** In the page's main world, until the Cypress listener removes it. */
  var testcamCypress: ((json: string) => void) | undefined;
}
