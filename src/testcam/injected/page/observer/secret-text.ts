// Finds secrets in text nodes.
import { isText } from './dom';
import { type SecretMatcher, TextKind } from './secret-matcher';

const UNRENDERED_TAG = /^(script|style|noscript|template|title|#comment)$/i;
/** Their text nodes have no boxes of their own. */
const ATOMIC_TAG = /^(select|textarea)$/i;
const INLINE_TAG = /^(a|b|bdi|code|em|font|i|kbd|mark|s|samp|small|span|strong|sub|sup|u|var)$/i;
/** A single word in one of these is part of the interface, even if it is also a weak password. */
const INTERFACE_SELECTOR = 'a, button, label, nav, select, summary, th';

/** Returns the nearest node around `node` that is not inline, since a secret may span inline ones. */
export function findLineContainer(node: Node): Node {
  while (node.parentNode && (isText(node) || INLINE_TAG.test(node.nodeName))) {
    node = node.parentNode;
  }
  return node;
}

/**
 * Appends to `results` each text node in `subtree` that shows a secret, and each element whose
 * children show one between them. Returns the number of matches in the text of `subtree`.
 */
export function collectSecretText(subtree: Node, matcher: SecretMatcher, results: Node[]): number {
  const text = subtree.textContent ?? (subtree as Document).documentElement?.textContent;
  if (!matcher.containsSecret(text, TextKind.Subtree)) return 0;
  const matchCount = matcher.countMatches(text, TextKind.Prose);
  // A comment's text is not part of its parent's.
  if (UNRENDERED_TAG.test(subtree.nodeName)) return subtree.nodeName[0] === '#' ? 0 : matchCount;
  if (isText(subtree)) {
    const isInterfaceText = subtree.parentElement?.closest(INTERFACE_SELECTOR);
    if (matchCount || (!isInterfaceText && matcher.containsSecret(text))) results.push(subtree);
    return matchCount;
  }
  const childResults: Node[] = [];
  let childMatchCount = 0;
  for (const child of subtree.childNodes) {
    childMatchCount += collectSecretText(child, matcher, childResults);
  }
  if (matchCount > childMatchCount || (childResults.length && ATOMIC_TAG.test(subtree.nodeName))) {
    results.push((subtree as ShadowRoot).host?.nodeType ? (subtree as ShadowRoot).host : subtree);
  } else {
    for (const node of childResults) results.push(node);
  }
  return matchCount;
}
