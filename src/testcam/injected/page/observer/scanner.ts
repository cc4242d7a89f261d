// Reports sensitive content to Python, where possible before the page can paint it.
import type { Settings } from '../protocol';
import {
  getRoot,
  isElement,
  isScriptingDisabled,
  isTextField,
  isTopFrame,
  type Root,
  type TextField,
  visitElements,
} from './dom';
import { getTarget, sendReport, suppressErrors, type WindowListeners } from './events';
import type { FieldClassifier } from './field-classifier';
import type { DomRoots } from './roots';
import { findLineContainer } from './secret-text';
import type { SensitiveContent } from './sensitive-content';

/** With more changed texts than this, one search of the whole page is faster. */
const MAX_CHANGED_TEXTS = 100;
/** An older `selectionchange` in the focused field may stand for a value that was painted. */
const MAX_TYPING_EVENT_DELAY_MS = 30;
/** The attributes to observe when there is no secret and no selector that could involve others. */
const AUTO_MASK_ATTRIBUTES = ['type', 'autocomplete', 'data-testcam-mask', 'value', 'placeholder'];

/** What one batch of mutations requires to be checked. */
interface ChangeSet {
  classifier: FieldClassifier;
  /** The subtrees whose text has changed. */
  texts: Set<Node>;
  /** The roots in which the selector may have a new match. */
  roots: Set<Root>;
  needsFullScan: boolean;
}

function isValidSelector(selector: string): boolean {
  try {
    document.createDocumentFragment().querySelector(selector);
  } catch {
    return false;
  }
  // An unclosed bracket is accepted on its own, but would absorb the selectors after it.
  return CSS.supports(`selector(:is(${selector}))`);
}

export class RedactionScanner {
  /** Whether Python has been told of sensitive content. Only a measurement resets it. */
  requiresMasking = false;
  /** When the page last had no sensitive content, even of the kinds that cause no mutation. */
  #lastScanMs = 0;
  #isUnpaintedSinceScan = false;
  readonly #roots: DomRoots;
  readonly #content: SensitiveContent;
  readonly #mutationObserver = new MutationObserver(
    suppressErrors((records) => this.#handleMutations(records)),
  );

  constructor(listeners: WindowListeners, roots: DomRoots, content: SensitiveContent) {
    this.#roots = roots;
    this.#content = content;
    roots.onNewRoot = (root) => this.#addRoot(root);
    listeners.addListener('input', () => {
      // An echo of the value may be the first text that has to be observed.
      if (content.echoes.isActive) roots.all.forEach((root) => this.#observeRoot(root));
      this.#checkPage(Date.now());
    });
    listeners.addListener('selectionchange', (event) => this.#handleSelectionChange(event));
    listeners.addListener('pagehide', () => content.selector && this.scanPage());
    listeners.addListener('click', () => this.#scanBeforeHandlers());
    listeners.addListener('keydown', ({ key }) => key === 'Enter' && this.#scanBeforeHandlers());
    // These change which styles apply, and so whether a pseudo-class matches or an
    // attribute is painted.
    for (const type of ['pointerover', 'pointerdown', 'focusin'] as const) {
      listeners.addListener(type, () => {
        if (content.hasUserSelectors && content.selector.includes(':')) this.#checkPage(Date.now());
        if (this.#paintsSecretAttribute()) this.#report(Date.now());
      });
    }
  }

  /** With JavaScript disabled, mutation callbacks do not run, so only screenshots are safe. */
  get isUnobservable(): boolean {
    return isTopFrame() && this.#content.selector !== '' && isScriptingDisabled();
  }

  applySettings(settings: Settings): void {
    const invalidSelector = settings.selectors.find((selector) => !isValidSelector(selector));
    if (invalidSelector !== undefined) {
      sendReport({ kind: 'bad-selector', text: invalidSelector });
      return;
    }
    this.#content.applySettings(settings);
    if (!this.#content.selector) return;
    // A new document has painted nothing yet.
    this.#lastScanMs = document.documentElement ? 0 : Date.now();
    this.#roots.all.forEach((root) => this.#addRoot(root));
    this.#roots.discoverRoots();
    if (this.isUnobservable) this.#report(this.#lastScanMs);
    else this.#checkPage(this.#lastScanMs, this.#roots.all);
  }

  /**
   * Checks what changes without a mutation: a field's value, a new shadow root, a `:hover` style.
   * Returns whether the page requires masking.
   */
  scanPage(): boolean {
    const hasNewRoot = this.#roots.discoverRoots();
    if (hasNewRoot) sendReport({ kind: 'unobserved' });
    const hasUnobservedText = hasNewRoot || isScriptingDisabled();
    this.#checkPage(this.#lastScanMs, hasUnobservedText ? this.#roots.all : []);
    this.#lastScanMs = Date.now();
    return this.requiresMasking;
  }

  /** Records the result of a full search that was made elsewhere. */
  setScanResult(requiresMasking: boolean): void {
    this.requiresMasking = requiresMasking;
    this.#lastScanMs = Date.now();
  }

  /** Setting a field's value fires this event later, and only once for several values. */
  #handleSelectionChange(event: Event): void {
    this.#checkPage(this.#lastScanMs);
    const field = getTarget(event);
    if (!this.#content.matcher.hasSecrets || !isTextField(field)) return;
    const isLate = performance.now() - event.timeStamp > MAX_TYPING_EVENT_DELAY_MS;
    if (isLate || !field.matches(':focus')) sendReport({ kind: 'unobserved' });
  }

  /**
   * A handler may open a dialog, under which no scan can run. The screen then keeps showing what
   * this scan has covered, unless the frame has painted in between.
   */
  #scanBeforeHandlers(): void {
    if (this.#isUnpaintedSinceScan || !this.#content.selector || this.scanPage()) return;
    this.#isUnpaintedSinceScan = true;
    sendReport({ kind: 'scanned' });
    requestAnimationFrame(() => {
      this.#isUnpaintedSinceScan = false;
      sendReport({ kind: 'painting' });
    });
  }

  #report(visibleSinceMs: number): void {
    this.requiresMasking = true;
    sendReport({ kind: 'sensitive-content', time: visibleSinceMs / 1000 });
  }

  #checkPage(visibleSinceMs: number, textSubtrees: Iterable<Node> = []): void {
    if (this.requiresMasking) return;
    const content = this.#content;
    if (content.findNodes(textSubtrees).length || content.attributes.isShownInBrowserUi()) {
      this.#report(visibleSinceMs);
    }
  }

  #paintsSecretAttribute(): boolean {
    const { attributes } = this.#content;
    if (this.requiresMasking || !attributes.hasCandidates) return false;
    return attributes.findPaintedElements().length > 0 || attributes.isShownInBrowserUi();
  }

  #addRoot(root: Root): void {
    this.#observeRoot(root);
    this.#content.indexAttributes(root);
  }

  #observeRoot(root: Root): void {
    const { selector, hasUserSelectors, matcher, echoes } = this.#content;
    if (!selector) return;
    const needsAllAttributes = hasUserSelectors || matcher.hasSecrets;
    this.#mutationObserver.observe(root, {
      subtree: true,
      childList: true,
      characterData: matcher.hasSecrets || echoes.isActive,
      attributes: true,
      attributeOldValue: !needsAllAttributes,
      attributeFilter: needsAllAttributes ? undefined : AUTO_MASK_ATTRIBUTES,
    });
  }

  /** Runs before each paint that follows a mutation, so it examines only what has changed. */
  #handleMutations(records: MutationRecord[]): void {
    const content = this.#content;
    const changes: ChangeSet = {
      classifier: content.createFieldClassifier(),
      texts: new Set(),
      roots: new Set(),
      needsFullScan: false,
    };
    for (const record of records) {
      const { type } = record;
      const target = record.target as HTMLElement;
      if (type === 'attributes') {
        this.#handleAttributeChange(record, changes);
      } else if (type === 'characterData' || (!target.firstElementChild && target.firstChild)) {
        this.#handleTextChange(target, changes);
      } else {
        this.#handleChildListChange(record, changes);
      }
    }
    if (this.requiresMasking) return;
    if (changes.needsFullScan) {
      this.#roots.discoverRoots();
      this.#checkPage(Date.now(), this.#roots.all);
      return;
    }
    const texts = changes.texts.size > MAX_CHANGED_TEXTS ? this.#roots.all : changes.texts;
    if (
      [...changes.roots].some((root) => root.querySelector?.(content.selector)) ||
      content.findText(texts).length ||
      this.#paintsSecretAttribute()
    ) {
      this.#report(Date.now());
    }
  }

  #handleAttributeChange(record: MutationRecord, changes: ChangeSet): void {
    const content = this.#content;
    const element = record.target as HTMLElement;
    const name = record.attributeName!;
    if (record.oldValue === 'password' && name === 'type') {
      content.fieldHistory.addPasswordField(element as TextField);
    }
    if (content.matcher.hasSecrets) content.attributes.indexAttribute(element, name);
    if (content.hasUserSelectors || AUTO_MASK_ATTRIBUTES.includes(name)) {
      changes.needsFullScan ||= this.#isSensitiveField(element, changes);
      changes.roots.add(getRoot(element));
    }
  }

  /** Handles a change to a text node, or to the children of an element that has only text. */
  #handleTextChange(target: Node, changes: ChangeSet): void {
    const content = this.#content;
    this.#addChangedText(target, changes);
    const tagName = (target as Element).localName;
    if (tagName === 'label') changes.needsFullScan = true;
    else if (tagName === 'style' || tagName === 'title') content.indexAttributes(target);
    if (content.hasUserSelectors) changes.roots.add(getRoot(target));
  }

  #handleChildListChange(record: MutationRecord, changes: ChangeSet): void {
    changes.roots.add(getRoot(record.target));
    for (const node of record.addedNodes) {
      this.#addChangedText(node, changes);
      this.#content.indexAttributes(node);
      if (this.#needsFullScan(node, changes)) changes.needsFullScan = true;
    }
    for (const node of record.removedNodes) {
      // A value or a shadow root causes no mutation, so it may have been visible since the last scan.
      if (!node.isConnected && this.#needsFullScan(node, changes)) {
        if (this.#hadSensitiveContent(node as Element, changes)) this.#report(this.#lastScanMs);
      }
    }
  }

  #addChangedText(node: Node, { texts }: ChangeSet): void {
    const { echoes, matcher } = this.#content;
    if (echoes.isActive) echoes.inspectSubtree(node);
    if (matcher.hasSecrets && texts.size <= MAX_CHANGED_TEXTS) texts.add(findLineContainer(node));
  }

  /** Returns whether `element` is a sensitive field, or the label of one. */
  #isSensitiveField(element: Element, { classifier }: ChangeSet): boolean {
    if (!this.#content.isAutoMaskEnabled) return false;
    const field = element.localName === 'label' ? (element as HTMLLabelElement).control : element;
    return Boolean(field && isTextField(field) && classifier.classifyField(field));
  }

  /** Returns whether `subtree` has a sensitive field or an undiscovered shadow root. */
  #needsFullScan(subtree: Node, changes: ChangeSet): boolean {
    if (this.requiresMasking || !isElement(subtree)) return false;
    let isNeeded = false;
    visitElements(subtree, (element) => {
      const { shadowRoot } = element;
      isNeeded ||=
        (shadowRoot && !this.#roots.all.has(shadowRoot)) ||
        this.#isSensitiveField(element, changes);
    });
    return isNeeded;
  }

  /** Searches the detached `subtree` and its shadow roots. */
  #hadSensitiveContent(subtree: Element | Root, changes: ChangeSet): boolean {
    const { selector, matcher } = this.#content;
    let isFound =
      Boolean(subtree.querySelector(selector)) || matcher.containsSecret(subtree.textContent);
    visitElements(subtree, (element) => {
      const { shadowRoot } = element;
      isFound ||=
        this.#isSensitiveField(element, changes) ||
        Boolean(shadowRoot && this.#hadSensitiveContent(shadowRoot, changes));
    });
    return isFound;
  }
}
