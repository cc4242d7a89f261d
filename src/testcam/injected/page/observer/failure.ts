// Describes what a screenshot of a failure does not show: the target element, and an open list.
import type { Edges, FailureState, OpenDropdown, TargetState } from '../protocol';
import { getRoot, isElement, listAncestors } from './dom';
import { getTarget, sendReport, type WindowListeners } from './events';
import { measureBorderBox, measurePaintedBox, toPageCoordinates } from './geometry';
import type { DomRoots } from './roots';
import type { SensitiveContent } from './sensitive-content';

const MAX_OPTIONS = 12;
const MAX_TARGETS = 12;
const MAX_PRIVATE_LINES = 50;
const MAX_PRIVATE_LINE_LENGTH = 2000;

/** Reports the text of the masked `element` as private, since a failed assertion would quote it. */
function reportPrivateText(element: HTMLElement): void {
  const { value } = element as HTMLInputElement;
  const lines = [value, element.textContent, ...(element.innerText ?? '').split('\n')];
  for (const line of new Set(lines.slice(0, MAX_PRIVATE_LINES))) {
    // The value of a list item or a meter is a number.
    const text = typeof line === 'string' && line.trim();
    if (text) sendReport({ kind: 'sensitive-text', text: text.slice(0, MAX_PRIVATE_LINE_LENGTH) });
  }
}

/**
 * Returns the box of `element` in the page's viewport, or only that of its text if it paints nothing
 * else. Returns null in a frame that cannot access its ancestors.
 */
function measureInPage(element: Element): Edges | null {
  const style = getComputedStyle(element);
  const isPlainText =
    style.backgroundColor === 'rgba(0, 0, 0, 0)' &&
    style.borderWidth === '0px' &&
    !element.children.length &&
    element.childNodes.length === 1;
  const box = (isPlainText && measurePaintedBox(element.firstChild!)) || measureBorderBox(element);
  return box && toPageCoordinates(box);
}

function isOutsideViewport(element: Element): boolean {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  return right < 0 || bottom < 0 || left >= innerWidth || top >= innerHeight;
}

/** Returns whether a scrolling ancestor cuts off the part of `element` at (`x`, `y`). */
function isClippedAt(element: Element, x: number, y: number): boolean {
  // A positioned element can be painted outside such an ancestor.
  if (getRoot(element).elementsFromPoint(x, y).includes(element)) return false;
  return listAncestors(element)
    .filter(isElement)
    .some((ancestor) => {
      if (isWholePage(ancestor) || getComputedStyle(ancestor).overflow === 'visible') return false;
      const { left, top, right, bottom } = ancestor.getBoundingClientRect();
      return x < left || x > right || y < top || y > bottom;
    });
}

/** Returns the unrelated element that would receive a click on the center of `element`, if any. */
function findCoveringElement(element: Element): Element | null {
  const { left, top, width, height } = element.getBoundingClientRect();
  const [x, y] = [left + width / 2, top + height / 2];
  const hit = getRoot(element).elementFromPoint(x, y);
  const isRelated =
    !hit ||
    listAncestors(hit).includes(element) ||
    listAncestors(element).includes(hit) ||
    hit.closest('label')?.control === element;
  return isRelated || isClippedAt(element, x, y) ? null : hit;
}

const isWholePage = (element: Element) => element.matches('html, body');
const isVisible = (element: Element) =>
  element.checkVisibility?.({ visibilityProperty: true }) !== false;

function getTargetState(
  target: Element | undefined,
  isAnyVisible: boolean,
  occluder: Element | null,
): TargetState {
  if (!target) return 'missing';
  if (isWholePage(target)) return '';
  if (!isAnyVisible) return 'hidden';
  if (target.matches(':disabled, [aria-disabled=true]')) return 'disabled';
  return occluder ? 'covered' : '';
}

export class FailureInspector {
  readonly #roots: DomRoots;
  readonly #content: SensitiveContent;
  readonly #reportedElements = new WeakSet<Element>();
  /** The elements that Playwright's latest locator resolved to. */
  #targets: HTMLElement[] = [];
  #targetedAtMs = 0;

  constructor(listeners: WindowListeners, roots: DomRoots, content: SensitiveContent) {
    this.#roots = roots;
    this.#content = content;
    // Playwright dispatches these before each action and each poll of an assertion.
    listeners.addListener('__playwright_reset_targets__', () => {
      this.#targets = [];
      this.#targetedAtMs = Date.now();
    });
    listeners.addListener('__playwright_mark_target__', (event) =>
      this.#addTarget(getTarget(event)),
    );
  }

  inspectFailure(): FailureState {
    const targets = this.#targets.filter((element) => element.isConnected);
    targets.filter((element) => this.#content.isMasked(element)).forEach(reportPrivateText);
    const visible = targets.filter((element) => isVisible(element) && !isWholePage(element));
    const occluder = visible.length === 1 ? findCoveringElement(visible[0]) : null;
    return {
      queryEpochS: this.#targetedAtMs / 1000,
      targets: visible.map(measureInPage).filter((box) => box !== null),
      occluder: occluder && measureInPage(occluder),
      isOffScreen: visible.length > 0 && visible.every(isOutsideViewport),
      state: getTargetState(targets[0], visible.length > 0, occluder),
      openDropdown: this.#findOpenDropdown(),
    };
  }

  #addTarget(element: HTMLElement): void {
    const targets = this.#targets;
    this.#targetedAtMs = Date.now();
    if (targets.length < MAX_TARGETS && !targets.includes(element)) targets.push(element);
    if (!this.#content.isMasked(element)) return;
    sendReport({ kind: 'step', text: '' });
    if (!this.#reportedElements.has(element)) reportPrivateText(element);
    this.#reportedElements.add(element);
  }

  /** Returns the open `select` whose options the browser draws outside the page, if any. */
  #findOpenDropdown(): OpenDropdown | null {
    if (!CSS.supports('selector(:open)')) return null;
    const [list] = this.#roots.queryAll<HTMLSelectElement>('select:open');
    if (!list || getComputedStyle(list).appearance === 'base-select') return null;
    const labels = [...list.options].slice(0, MAX_OPTIONS).map((option) => option.label);
    const isSensitive =
      this.#content.hasSensitiveText(list) || this.#content.matcher.containsSecret(labels.join());
    return { box: measureInPage(list), options: isSensitive ? [] : labels };
  }
}
