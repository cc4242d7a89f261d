// The keyboard shortcuts. They apply everywhere, except where the focused control uses the key.
import type { Controls } from './controls';
import { getElement, showSection } from './dom';
import type { Playback } from './playback';
import type { Router } from './router';
import type { Viewer } from './viewer';

const SKIP_S = 2;
/** How long a browser's `<select>` waits for the next letter of an option's name. */
const TYPE_AHEAD_TIMEOUT_MS = 1000;
/** The video counts as visible when more than this fraction of it is in the window. */
const MIN_VISIBLE_FRACTION = 1 / 3;

type Action = () => void;

/** Mirrors the type-ahead state of a `<select>`, which browsers do not expose. */
class TypeAhead {
  private prefix = '';
  private lastKeyTimeMs = 0;

  /** Adds `key`, and returns whether it starts or continues the name of an option of `select`. */
  consumeKey(key: string, select: HTMLSelectElement): boolean {
    const prefix =
      performance.now() - this.lastKeyTimeMs < TYPE_AHEAD_TIMEOUT_MS ? this.prefix : '';
    const names = [...select.options].map(({ text }) => text.toLowerCase());
    this.prefix =
      [prefix + key, key].find((text) => names.some((name) => name.startsWith(text))) ?? '';
    this.lastKeyTimeMs = performance.now();
    return Boolean(this.prefix);
  }
}

export function installShortcuts(
  playback: Playback,
  viewer: Viewer,
  router: Router,
  controls: Controls,
): void {
  const viewport = getElement('#viewport');
  const typeAhead = new TypeAhead();
  const pageActions: Record<string, Action> = {
    n: () => router.openAdjacentFailure(1),
    p: () => router.openAdjacentFailure(-1),
    f: () => controls.toggleFullScreen(),
    '/': () => showSection(document.getElementById('tests')),
  };
  const playerActions: Record<string, Action> = {
    ' ': () => playback.togglePlaying(),
    k: () => playback.togglePlaying(),
    arrowleft: () => playback.skipSeconds(-SKIP_S),
    arrowright: () => playback.skipSeconds(SKIP_S),
    '[': () => playback.seekAdjacentItem(-1),
    ']': () => playback.seekAdjacentItem(1),
    ',': () => playback.seekAdjacentFrame(-1),
    '.': () => playback.seekAdjacentFrame(1),
    '-': () => controls.shiftSpeed(-1),
    '+': () => controls.shiftSpeed(1),
    '=': () => controls.shiftSpeed(1),
    l: () => void controls.copyLink(),
  };

  function findAction(key: string, target: HTMLElement): Action | undefined {
    if (key === 'escape' && target.matches('#filter, #link-field, select')) {
      return () => (viewer.article ? viewer.focusHeading() : target.blur());
    }
    if (target.matches('#filter')) return undefined;
    if (target instanceof HTMLSelectElement && typeAhead.consumeKey(key, target)) return undefined;
    if (key === ' ' && (target.matches('button, select, summary') || !isVisible(viewport))) {
      return undefined;
    }
    const playerAction = playback.view && playerActions[key];
    if (!playerAction) return pageActions[key];
    return () => {
      if (!isVisible(viewport)) viewport.scrollIntoView({ block: 'nearest' });
      playerAction();
    };
  }

  addEventListener('keydown', (event) => {
    // Some keyboard layouts need AltGr or Option for a bracket.
    if (event.metaKey || ((event.ctrlKey || event.altKey) && !'[]'.includes(event.key))) return;
    const action = findAction(event.key.toLowerCase(), event.target as HTMLElement);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

function isVisible(element: Element): boolean {
  const { top, bottom, height } = element.getBoundingClientRect();
  const visibleHeight = Math.min(bottom, innerHeight) - Math.max(top, 0);
  return visibleHeight > Math.min(height, innerHeight) * MIN_VISIBLE_FRACTION;
}
