// Converts nodes to boxes, and a frame's coordinates to the page's.
import type { Edges, Point, Size } from '../protocol';
import { isElement, isTopFrame } from './dom';

/** Farther than any viewport's edge. */
export const UNBOUNDED_PX = 1e5;
/** A node with more descendants than this is assumed to paint everywhere. */
const MAX_DESCENDANTS = 2000;
const MAX_PSEUDO_ELEMENT_HOSTS = 100;

export const mergeBoxes = (first: Edges, second: Edges) =>
  first.map((edge, side) => (side < 2 ? Math.min : Math.max)(edge, second[side])) as Edges;

export function getViewportSize(): Size {
  const { width, height, scale } = visualViewport!;
  return isTopFrame() ? [width * scale, height * scale] : [innerWidth, innerHeight];
}

/** Returns the box around `rects` in the visual viewport, or null if all are empty. */
function toViewportBox(rects: DOMRect[]): Edges | null {
  const { scale, offsetLeft: x, offsetTop: y } = visualViewport!;
  const boxes = rects
    .filter((rect) => rect.width || rect.height)
    .map(({ left, top, right, bottom }) => [left - x, top - y, right - x, bottom - y])
    .map((edges) => edges.map((edge) => edge * scale) as Edges);
  return boxes.length ? boxes.reduce(mergeBoxes) : null;
}

export const measureBorderBox = (element: Element) =>
  toViewportBox([element.getBoundingClientRect()]);

/** Returns the box around all that `node` and its descendants paint, or null if there is none. */
export function measurePaintedBox(node: Node): Edges | null {
  const range = document.createRange();
  range.selectNodeContents(node);
  const elements: Element[] = isElement(node) ? [node, ...node.querySelectorAll('*')] : [];
  for (const { shadowRoot } of elements) {
    if (shadowRoot) elements.push(...shadowRoot.querySelectorAll('*'));
  }
  if (elements.length > MAX_DESCENDANTS) {
    return [-UNBOUNDED_PX, -UNBOUNDED_PX, UNBOUNDED_PX, UNBOUNDED_PX];
  }
  return toViewportBox([
    ...[range, ...elements].map((part) => part.getBoundingClientRect()),
    ...elements.slice(0, MAX_PSEUDO_ELEMENT_HOSTS).flatMap(estimatePseudoElementRects),
  ]);
}

/** Returns where the `::before` and `::after` text of `element` is. The DOM has no box for it. */
function estimatePseudoElementRects(element: Element): DOMRect[] {
  return ['::before', '::after'].flatMap((name) => {
    const style = getComputedStyle(element, name);
    if (/^(none|normal|" ?"|)$/.test(style.content) || style.display === 'none') return [];
    if (/absolute|fixed/.test(style.position)) return estimatePositionedRect(element, style);
    if (getComputedStyle(element).overflow !== 'visible') return [];
    const { x, y } = element.getBoundingClientRect();
    return new DOMRect(x, y, element.scrollWidth, element.scrollHeight);
  });
}

/** Returns the box of a pseudo-element of `host` that `style` takes out of the flow, as a tooltip. */
function estimatePositionedRect(host: Element, style: CSSStyleDeclaration): DOMRect {
  const addLengths = (...properties: string[]) =>
    properties.reduce((sum, name) => sum + (parseFloat(style.getPropertyValue(name)) || 0), 0);
  const origin = style.position === 'fixed' ? [0, 0] : findContainingBlockOrigin(host);
  const width = addLengths('width', 'padding-left', 'padding-right');
  const height = addLengths('height', 'padding-top', 'padding-bottom');
  const transform = new DOMMatrix(style.transform);
  const [translateX = 0, translateY = 0] = (style.translate ?? '')
    .split(' ')
    .map((length, axis) => {
      const fullLength = addLengths(axis ? 'height' : 'width');
      return (parseFloat(length) || 0) * (length.endsWith('%') ? fullLength / 100 : 1);
    });
  const x = origin[0] + addLengths('left', 'margin-left') + transform.e + translateX;
  const y = origin[1] + addLengths('top', 'margin-top') + transform.f + translateY;
  return new DOMRect(x, y, width, height);
}

function findContainingBlockOrigin(host: Element): Point {
  const isContainingBlock = (element: Element) => {
    const { position, transform } = getComputedStyle(element);
    return position !== 'static' || transform !== 'none';
  };
  const block = isContainingBlock(host) ? host : (host as HTMLElement).offsetParent;
  if (!block || !isContainingBlock(block)) return [-scrollX, -scrollY];
  const { x, y } = block.getBoundingClientRect();
  return [x + block.clientLeft - block.scrollLeft, y + block.clientTop - block.scrollTop];
}

/**
 * Converts `coordinates`, which alternate x and y, from this frame's viewport to the page's.
 * Returns null in a frame that cannot access its ancestors.
 */
export function toPageCoordinates<Coordinates extends number[]>(
  coordinates: Coordinates,
): Coordinates | null {
  // WebKit would log the attempt as the page's error. Cypress allows access across origins.
  const isCrossOrigin = [...(location.ancestorOrigins ?? [])].some((other) => other !== origin);
  if (isCrossOrigin && !globalThis.testcamScriptedInput) return null;
  for (let view: Window = window; view !== top; view = view.parent) {
    const frame = view.frameElement as HTMLElement | null;
    if (!frame) return null;
    const rect = frame.getBoundingClientRect();
    const { paddingLeft, paddingTop } = view.parent.getComputedStyle(frame);
    const convertX = (x: number) =>
      rect.left +
      ((frame.clientLeft + parseFloat(paddingLeft) + x) * rect.width) / frame.offsetWidth;
    const convertY = (y: number) =>
      rect.top +
      ((frame.clientTop + parseFloat(paddingTop) + y) * rect.height) / frame.offsetHeight;
    coordinates = coordinates.map((value, index) =>
      index % 2 ? convertY(value) : convertX(value),
    ) as Coordinates;
  }
  return coordinates;
}
