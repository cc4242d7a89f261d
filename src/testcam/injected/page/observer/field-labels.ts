// Collects the texts that say what a field is for.
import { getLabelText, getRoot, isElement, type Root, type TextField } from './dom';

const NAME_ATTRIBUTES = ['autocomplete', 'name', 'id', 'data-testid'];
const MAX_ADJACENT_TEXT_LENGTH = 80;
const MAX_WRAPPER_DEPTH = 3;
const MAX_CAPTION_CHILD_COUNT = 3;

/** Caches label lookups, so an instance is valid only until the DOM changes. */
export class FieldLabels {
  /** By root, then by id. `field.labels` would search the whole page for each field. */
  readonly #labelsByRoot = new Map<Root, Map<string, Element>>();

  /** Returns the text of the labels and ARIA attributes of `element`. */
  getLabel(element: Element): string {
    const labels = [element.closest('label'), element.id && this.#findLabelFor(element)];
    for (const id of element.getAttribute('aria-labelledby')?.split(' ') ?? []) {
      labels.push(getRoot(element).getElementById?.(id));
    }
    let text = element.getAttribute('aria-label') ?? '';
    for (const label of labels) if (label) text += ` | ${getLabelText(label)}`;
    return text;
  }

  /** Returns `label` with the identifiers, placeholder and title of `field`. */
  describeField(field: TextField, label = this.getLabel(field)): string {
    let description = `${label} | ${field.placeholder} | ${field.title}`;
    for (const name of NAME_ATTRIBUTES) description += ` | ${field.getAttribute(name) ?? ''}`;
    return description;
  }

  /** Returns the texts that name the group of fields in `container`, whose first is `firstField`. */
  describeGroup(container: Element, firstField: Element): string {
    const group = container.closest('fieldset, [role=group]') ?? container;
    const legend = group.querySelector('legend')?.textContent;
    const identifiers = `${container.id} | ${container.getAttribute('class')}`;
    return [this.getLabel(group), legend, identifiers, getAdjacentText(firstField)].join(' | ');
  }

  #findLabelFor(element: Element): Element | undefined {
    const root = getRoot(element);
    let labels = this.#labelsByRoot.get(root);
    if (!labels) {
      const elements = [...root.querySelectorAll<HTMLLabelElement>('label[for]')];
      labels = new Map(elements.map((label) => [label.htmlFor, label]));
      this.#labelsByRoot.set(root, labels);
    }
    return labels.get(element.id);
  }
}

/** Returns the short text just before `field`, which many pages use in place of a label. */
export function getAdjacentText(field: Element): string {
  let node: Node | null = field;
  for (let depth = 0; node && depth <= MAX_WRAPPER_DEPTH; depth++, node = node.parentNode) {
    for (let sibling = node.previousSibling; sibling; sibling = sibling.previousSibling) {
      if (isElement(sibling) && !canBeCaption(sibling)) return '';
      const text = sibling.nodeType === Node.COMMENT_NODE ? '' : sibling.textContent?.trim();
      if (text) return text.length <= MAX_ADJACENT_TEXT_LENGTH ? text : '';
    }
  }
  return '';
}

function canBeCaption(element: HTMLElement): boolean {
  if (/^(input|textarea|select|button|a|style|script)$/.test(element.localName)) return false;
  if ((element as HTMLLabelElement).control) return false;
  const childCount = element.childElementCount;
  if (childCount > MAX_CAPTION_CHILD_COUNT) return false;
  return !childCount || !element.querySelector('input, textarea, select');
}
