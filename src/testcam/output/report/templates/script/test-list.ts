// Filters the list of tests. Every row is in the page, and one batch at a time is displayed.
import { getElement, markCurrentLinks, scrollWithinList } from './dom';
import type { Subject, Test } from './model';

export const INITIAL_ROW_LIMIT = 200;
/** "Show more" multiplies the number of displayed rows by this. */
const ROW_LIMIT_GROWTH = 4;

export class TestList {
  /** Called after the user has changed a filter or the number of displayed rows. */
  onChange: (() => void) | undefined;

  private readonly rows = [...document.querySelectorAll<HTMLElement>('#chapters > li')];
  private readonly searchTexts = new Map<Test, string>();
  private displayedTests: Test[] = [];

  constructor(private readonly tests: Test[]) {
    if (!tests.length) return;
    getElement('#filter').oninput = getElement('#status').onchange = () => {
      this.updateRows();
      this.onChange?.();
    };
    getElement('#more').onclick = () => this.showMoreRows();
  }

  get displayedRowCount(): number {
    return this.displayedTests.length;
  }

  getTitle(test: Test): { name: string; suite: string } {
    const row = this.getRow(test);
    return {
      name: getElement('b', row).textContent ?? '',
      suite: getElement('small', row).textContent ?? '',
    };
  }

  isSkipped(test: Test): boolean {
    return this.getRow(test).dataset.status === 'skipped';
  }

  /** Displays the first `rowLimit` tests that match the filters. */
  updateRows(rowLimit = INITIAL_ROW_LIMIT): void {
    if (!this.tests.length) return;
    const status = getElement<HTMLSelectElement>('#status').value;
    const query = getElement<HTMLInputElement>('#filter').value;
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = this.tests.filter((test) => this.matchesFilters(test, status, words));
    for (const test of this.displayedTests) this.getRow(test).className = '';
    this.displayedTests = matches.slice(0, rowLimit);
    for (const test of this.displayedTests) {
      this.getRow(test).className = 'listed';
      if (!this.isSkipped(test)) this.getLink(test).href = test.fragment;
    }
    getElement('#matches').textContent = matches.length ? '' : 'No test matches these filters.';
    const moreButton = getElement('#more');
    moreButton.hidden = matches.length <= rowLimit;
    moreButton.textContent = `Show more (${(matches.length - rowLimit).toLocaleString('en')} left)`;
  }

  /** Highlights `subject` in the list of tests and in the list of failures. */
  markCurrentSubject(subject: Subject): void {
    markCurrentLinks([...document.querySelectorAll('#lists [aria-current]')], []);
    if (subject.kind !== 'test') return;
    const failureLink = document.querySelector(`#failures a[href="${subject.fragment}"]`);
    const links = failureLink ? [this.getLink(subject), failureLink] : [this.getLink(subject)];
    markCurrentLinks(links, links);
    const lists = getElement('#lists');
    if (failureLink && !lists.contains(document.activeElement)) {
      scrollWithinList(failureLink, lists);
    }
  }

  private getRow(test: Test): HTMLElement {
    return this.rows[test.index]!;
  }

  private getLink(test: Test): HTMLAnchorElement {
    return getElement<HTMLAnchorElement>('a', this.getRow(test));
  }

  private matchesFilters(test: Test, status: string, words: string[]): boolean {
    if (status && status !== this.getRow(test).dataset.status) return false;
    return words.every((word) => this.getSearchText(test).includes(word));
  }

  private getSearchText(test: Test): string {
    let text = this.searchTexts.get(test);
    if (text === undefined) {
      const { name, suite } = this.getTitle(test);
      // Both separators are included, so that a pasted title matches with either.
      text = `${suite}::${name} ›`.toLowerCase();
      this.searchTexts.set(test, text);
    }
    return text;
  }

  private showMoreRows(): void {
    const previousCount = this.displayedRowCount;
    this.updateRows(previousCount * ROW_LIMIT_GROWTH);
    const firstNewTest = this.displayedTests
      .slice(previousCount)
      .find((test) => !this.isSkipped(test));
    if (firstNewTest) this.getLink(firstNewTest).focus();
    this.onChange?.();
  }
}
