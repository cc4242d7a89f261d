import { isText } from './dom';

/** Previews pad a value with these. */
const removePadding = (text: string) => text.replace(/[\s•#*_]/g, '');

/**
 * Finds text that repeats a sensitive field as it is typed, such as a card preview. This covers the
 * first few characters, which are too few to search for as a secret.
 */
export class EchoDetector {
  /** The value of the sensitive field that is being edited, without padding. */
  #value = '';
  /** Each echo, with its text. It stays masked until that text changes. */
  readonly #echoes = new Map<Text, string>();

  get isActive(): boolean {
    return this.#value !== '';
  }

  setEditedValue(value: string): void {
    this.#value = removePadding(value);
  }

  /** Records the echoes in `subtree`, which has just been added or changed. */
  inspectSubtree(subtree: Node): void {
    if (isText(subtree)) {
      const text = removePadding(subtree.data);
      if (text === this.#value || text.endsWith(`:${this.#value}`)) {
        this.#echoes.set(subtree, subtree.data);
      }
    }
    for (let child = subtree.firstChild; child; child = child.nextSibling) {
      this.inspectSubtree(child);
    }
  }

  listEchoes(): Text[] {
    for (const [node, text] of this.#echoes) {
      if (!node.isConnected || node.data !== text) this.#echoes.delete(node);
    }
    return [...this.#echoes.keys()];
  }
}
