import type { Settings } from '../protocol';
import { isElement, listAncestors, visitElements } from './dom';
import { EchoDetector } from './echo-detector';
import { FieldClassifier, FieldHistory } from './field-classifier';
import type { DomRoots } from './roots';
import { SecretAttributes } from './secret-attributes';
import { SecretMatcher, TextKind } from './secret-matcher';
import { collectSecretText } from './secret-text';

/** Answers what must be masked under the current settings. Nothing is, until they are applied. */
export class SensitiveContent {
  isAutoMaskEnabled = false;
  hasUserSelectors = false;
  /** Matches the elements that are masked explicitly. Empty if masking is disabled. */
  selector = '';
  matcher = new SecretMatcher({ secrets: [], labelPattern: '' });
  attributes = new SecretAttributes(this.matcher);
  readonly fieldHistory = new FieldHistory();
  readonly echoes = new EchoDetector();
  readonly #roots: DomRoots;

  constructor(roots: DomRoots) {
    this.#roots = roots;
  }

  /** Replaces the settings. Each root must then be passed to `indexAttributes` again. */
  applySettings(settings: Settings): void {
    const { autoMask, selectors } = settings;
    this.isAutoMaskEnabled = autoMask;
    this.hasUserSelectors = selectors.length > 0;
    this.selector = (autoMask ? [...selectors, '[data-testcam-mask]'] : selectors).join();
    this.matcher = new SecretMatcher(settings);
    this.attributes = new SecretAttributes(this.matcher);
  }

  indexAttributes(subtree: Node): void {
    if (!this.matcher.hasSecrets) return;
    visitElements(subtree, (element) => this.attributes.indexElement(element));
  }

  createFieldClassifier(): FieldClassifier {
    return new FieldClassifier(this.fieldHistory, this.matcher);
  }

  /** Returns every node that must be masked now. Text is searched in `textSubtrees` only. */
  findNodes(textSubtrees: Iterable<Node>): Node[] {
    const roots = this.#roots;
    roots.removeDisconnected();
    if (!this.selector) return [];
    const classifier = this.isAutoMaskEnabled && this.createFieldClassifier();
    return [
      ...roots.queryAll(this.selector),
      ...(classifier ? [...roots.all].flatMap((root) => classifier.findSensitiveFields(root)) : []),
      ...this.attributes.findPaintedElements(),
      ...this.findText(textSubtrees),
    ];
  }

  /** Returns the nodes that show a secret in `subtrees`, and those that echo a sensitive field. */
  findText(subtrees: Iterable<Node>): Node[] {
    const results: Node[] = this.echoes.listEchoes();
    if (!this.matcher.hasSecrets) return results;
    for (const subtree of subtrees) {
      if (subtree.isConnected) collectSecretText(subtree, this.matcher, results);
    }
    return results;
  }

  /** Returns whether `node` or an ancestor matches the selector. */
  isMasked(node: Node): boolean {
    const { selector } = this;
    if (!selector) return false;
    return listAncestors(node).some(
      (ancestor) => isElement(ancestor) && ancestor.matches(selector),
    );
  }

  /** Returns whether quoting the text of `element` could reveal something that is masked. */
  hasSensitiveText(element: Element): boolean {
    return (
      this.isMasked(element) ||
      Boolean(this.selector && element.querySelector(this.selector)) ||
      this.matcher.containsSecret(element.textContent, TextKind.Prose)
    );
  }
}
