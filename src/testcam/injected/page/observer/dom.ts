// DOM queries without state. They avoid `instanceof`, which fails for a node from another frame.

export type Root = Document | ShadowRoot;
export type TextField = HTMLInputElement | HTMLTextAreaElement;

export const TEXT_FIELD_SELECTOR = 'input, textarea';
export const ALL_MUTATIONS: MutationObserverInit = {
  subtree: true,
  childList: true,
  characterData: true,
  attributes: true,
};

export const isElement = (node: Node): node is HTMLElement => node.nodeType === Node.ELEMENT_NODE;
export const isText = (node: Node): node is Text => node.nodeType === Node.TEXT_NODE;
export const isTextField = (element: Element): element is TextField =>
  element.localName === 'input' || element.localName === 'textarea';
export const isEditable = (element: HTMLElement) =>
  isTextField(element) || element.localName === 'select' || element.isContentEditable;
export const getRoot = (node: Node) => node.getRootNode() as Root;
export const isTopFrame = () => window === top;

/** With JavaScript disabled, none of the observer's listeners or callbacks is called either. */
export const isScriptingDisabled = () => matchMedia('(scripting: none)').matches;

/** Returns `node` and its ancestors in the flat tree, which crosses slots and shadow roots. */
export function listAncestors(node: Node): Node[] {
  const ancestors = [];
  for (let current: Node | undefined = node; current;) {
    ancestors.push(current);
    current =
      (current as Element).assignedSlot || current.parentNode || (current as ShadowRoot).host;
  }
  return ancestors;
}

/** Calls `visit` with each element in `subtree`, itself included. It does not enter shadow roots. */
export function visitElements(subtree: Node, visit: (element: HTMLElement) => void): void {
  if (isElement(subtree)) visit(subtree);
  if (!(subtree as ParentNode).firstElementChild) return;
  const walker = document.createTreeWalker(subtree, NodeFilter.SHOW_ELEMENT);
  for (let node; (node = walker.nextNode());) visit(node as HTMLElement);
}

/** Returns the text of `label` without that of the editable elements that are its children. */
export const getLabelText = (label: Element) =>
  [...label.childNodes]
    .map((child) => (isElement(child) && isEditable(child) ? '' : child.textContent))
    .join(' ');

/**
 * Resolves at the next animation frame, by when the page knows all that the compositor has done.
 * Returns false if no frame will come.
 */
export function waitForAnimationFrame(): Promise<boolean> | false {
  if (document.hidden || isScriptingDisabled()) return false;
  return new Promise((resolve) => requestAnimationFrame(() => resolve(true)));
}
