import { type Root, visitElements } from './dom';

/** The document and the open shadow roots that have been discovered in it. */
export class DomRoots {
  readonly all = new Set<Root>([document]);
  onNewRoot: (root: Root) => void = () => {};

  /** Adds the roots that have appeared, which cause no mutation. Returns whether there were any. */
  discoverRoots(): boolean {
    const knownCount = this.all.size;
    this.#visitRoot(document);
    return this.all.size > knownCount;
  }

  removeDisconnected(): void {
    for (const root of this.all) if (!root.isConnected) this.all.delete(root);
  }

  queryAll<Result extends Element>(selector: string): Result[] {
    return [...this.all].flatMap((root) => [...root.querySelectorAll<Result>(selector)]);
  }

  listRunningAnimations(): Animation[] {
    return [...this.all]
      .flatMap((root) => root.getAnimations())
      .filter((animation) => animation.playState === 'running');
  }

  #visitRoot(root: Root): void {
    // The document can be new too: a pop-up or a frame keeps its first window, and so this script,
    // for a page of the same origin.
    if (!this.all.has(root)) {
      this.all.add(root);
      this.onNewRoot(root);
    }
    visitElements(root, ({ shadowRoot }) => shadowRoot && this.#visitRoot(shadowRoot));
  }
}
