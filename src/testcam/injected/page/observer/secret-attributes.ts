// Finds secrets that are painted from an attribute or a style sheet, and so are in no text node.
import { getRoot, isTextField, visitElements } from './dom';
import { type SecretMatcher, TextKind } from './secret-matcher';

/** These are frequent or long, and are not shown as text. */
const IGNORED_ATTRIBUTE = /^(class|d|src|srcset|srcdoc)$/;
const UNRENDERED_TAG = /^(meta|link|script|base)$/;
const TEXT_DECLARATION = /(content|--[\w-]+)\s*:\s*["'][^\n}]*/g;
/** A browser's tooltip or link address fades out for up to this long after the pointer leaves. */
const BROWSER_UI_FADE_MS = 1000;

export class SecretAttributes {
  readonly #matcher: SecretMatcher;
  /**
   * The elements that have a secret in an attribute, or may get one from a style sheet. Whether it
   * is painted can change without a mutation.
   */
  readonly #candidates = new Set<HTMLElement>();
  #browserUiShownAtMs = -Infinity;

  constructor(matcher: SecretMatcher) {
    this.#matcher = matcher;
  }

  get hasCandidates(): boolean {
    return this.#candidates.size > 0;
  }

  indexElement(element: HTMLElement): void {
    if (element.localName === 'style') {
      if (this.#declaresSecret(element.textContent)) this.#addSubtree(getRoot(element));
    } else if (element.localName === 'title') {
      if (this.#matcher.containsSecret(element.textContent)) this.#candidates.add(element);
    } else if (element.hasAttributes()) {
      for (const name of element.getAttributeNames()) this.indexAttribute(element, name);
    }
  }

  indexAttribute(element: HTMLElement, name: string): void {
    if (IGNORED_ATTRIBUTE.test(name) || !this.#hasSecretIn(element, name)) return;
    if (name === 'style') {
      // Descendants inherit a custom property.
      if (this.#declaresSecret(element.getAttribute(name))) this.#addSubtree(element);
    } else if (!UNRENDERED_TAG.test(element.localName)) {
      // A field's value is checked with the field. React copies a password to this attribute.
      if (name !== 'value' || !isTextField(element)) this.#candidates.add(element);
    }
  }

  /** Returns the elements whose boxes show a secret now. */
  findPaintedElements(): Element[] {
    const painted = [];
    for (const element of this.#candidates) {
      if (!element.isConnected) {
        this.#candidates.delete(element);
      } else if (this.#hasSecretIn(element, 'alt') || this.#hasSecretContent(element)) {
        painted.push(findRenderedElement(element));
      } else if (this.#hasSecretIn(element, 'label') && element.closest('select')) {
        painted.push(element.closest('select')!);
      } else if (element.localName === 'li' && this.#hasSecretContent(element, ['::marker'])) {
        // A marker is outside its item's box.
        painted.push(element.parentElement ?? element);
      }
    }
    return painted;
  }

  /** Returns whether a headed browser may be drawing a secret outside the page, as in a tooltip. */
  isShownInBrowserUi(): boolean {
    for (const element of this.#candidates) {
      if (this.#opensBrowserUi(element)) this.#browserUiShownAtMs = performance.now();
    }
    return performance.now() - this.#browserUiShownAtMs < BROWSER_UI_FADE_MS;
  }

  #opensBrowserUi(element: HTMLElement): boolean {
    // In SVG, a title is its parent's tooltip.
    if (element.localName === 'title') return element.matches(':hover > title');
    if (element.matches(':hover, :focus')) {
      return this.#hasSecretIn(element, 'title') || this.#hasSecretIn(element, 'href');
    }
    if (element.localName !== 'option') return false;
    const focusedField = getRoot(element).activeElement as HTMLInputElement | null;
    return Boolean(focusedField?.list?.contains(element));
  }

  #hasSecretIn(element: Element, attributeName: string): boolean {
    return this.#matcher.containsSecret(element.getAttribute(attributeName));
  }

  #hasSecretContent(element: Element, pseudoElements = ['::before', '::after']): boolean {
    return pseudoElements.some((pseudoElement) => {
      // Chromium substitutes attr() in the computed value, and Firefox does not.
      const content = getComputedStyle(element, pseudoElement).content.replace(
        /attr\(([\w-]+)/g,
        (_, name: string) => `"${element.getAttribute(name)}"`,
      );
      // The computed value has a backslash before each quote or backslash in a string.
      return this.#matcher.containsSecret(content.replace(/url\(".*?"\)|\\(.)/g, '$1'));
    });
  }

  #declaresSecret(css: string | null): boolean {
    return this.#matcher.containsSecret(css?.match(TEXT_DECLARATION)?.join() ?? '', TextKind.Prose);
  }

  #addSubtree(subtree: Node): void {
    visitElements(subtree, (element) => this.#candidates.add(element));
  }
}

/** Returns `element`, or the ancestor whose box holds its content if it has no box of its own. */
function findRenderedElement(element: Element): Element {
  while (element.parentElement && getComputedStyle(element).display === 'contents') {
    element = element.parentElement;
  }
  return element;
}
