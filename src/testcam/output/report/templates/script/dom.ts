// Typed access to the page's elements.

/** How far from its list's edge `scrollWithinList` leaves a row. */
const SCROLL_MARGIN_PX = 8;

/** Returns the first match of `selector` in `root`, for an element that the templates guarantee. */
export function getElement<Type extends Element = HTMLElement>(
  selector: string,
  root: ParentNode = document,
): Type {
  const element = root.querySelector<Type>(selector);
  if (!element) throw new Error(`The report has no element that matches ${selector}`);
  return element;
}

export function createElement<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Sets `aria-current` on the `currentLinks`, and removes it from the rest of `links`. */
export function markCurrentLinks(links: Element[], currentLinks: (Element | undefined)[]): void {
  for (const link of links) {
    if (currentLinks.includes(link)) link.setAttribute('aria-current', 'true');
    else link.removeAttribute('aria-current');
  }
}

/** Scrolls `list` until `row` is visible. Unlike `scrollIntoView`, it never scrolls the page. */
export function scrollWithinList(row: Element, list: Element): void {
  const rowBox = row.getBoundingClientRect();
  const listBox = list.getBoundingClientRect();
  list.scrollTop +=
    Math.min(0, rowBox.top - listBox.top - SCROLL_MARGIN_PX) ||
    Math.max(0, rowBox.bottom - listBox.bottom + SCROLL_MARGIN_PX);
}

/** Opens `section`, scrolls to it and focuses its first control. */
export function showSection(section: HTMLElement | null): void {
  if (!section) return;
  if (document.fullscreenElement) void document.exitFullscreen();
  if (section instanceof HTMLDetailsElement) section.open = true;
  section.scrollIntoView({ block: 'nearest' });
  const control = section.querySelector<HTMLElement>('#filter') ?? section.querySelector('summary');
  (control ?? section).focus();
}
