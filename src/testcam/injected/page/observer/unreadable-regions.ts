import type { Edges, UnreadableRegions } from '../protocol';
import { visitElements } from './dom';
import { getViewportSize, measureBorderBox } from './geometry';
import type { DomRoots } from './roots';
import type { SensitiveContent } from './sensitive-content';

const UNREADABLE_TAG = /^(canvas|img|video|object|embed|image)$/;
/** Smaller regions, such as icons, cannot show a legible secret. */
const MIN_WIDTH_PX = 24;
const MIN_HEIGHT_PX = 6;

function isUnreadable(element: HTMLElement): boolean {
  const tagName = element.localName;
  if (tagName === 'input') return (element as HTMLInputElement).type === 'image';
  // A closed shadow root cannot be detected, but a custom element without other content may have one.
  if (tagName.includes('-')) return !element.shadowRoot && !element.firstElementChild;
  return UNREADABLE_TAG.test(tagName);
}

/** Returns the visible regions that only OCR can search for a secret, clipped to the viewport. */
export function findUnreadableRegions(
  roots: DomRoots,
  content: SensitiveContent,
): UnreadableRegions {
  const size = getViewportSize();
  const boxes: Edges[] = [];
  const addRegion = (element: HTMLElement) => {
    const box = isUnreadable(element) && measureBorderBox(element);
    if (!box || box[2] - box[0] < MIN_WIDTH_PX || box[3] - box[1] < MIN_HEIGHT_PX) return;
    const clipped = box.map((edge, side) => Math.min(Math.max(edge, 0), size[side % 2])) as Edges;
    if (clipped[0] < clipped[2] && clipped[1] < clipped[3]) boxes.push(clipped);
  };
  if (content.matcher.hasSecrets) roots.all.forEach((root) => visitElements(root, addRegion));
  return { boxes, size };
}
