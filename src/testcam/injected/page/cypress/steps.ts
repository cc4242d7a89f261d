// Converts Cypress's commands to steps. They use Playwright's titles, so that all steps read alike.
import type { CypressStep } from '../protocol';
import type { LogAttributes } from './api';

/** An action's message is never used, since it may hold typed text. */
const ACTION_TITLES: Record<string, string> = {
  click: 'Click',
  rightclick: 'Click',
  dblclick: 'Double click',
  type: 'Type',
  clear: 'Clear',
  check: 'Check',
  uncheck: 'Uncheck',
  select: 'Select option',
  selectFile: 'Set input files',
  focus: 'Focus',
  scrollIntoView: 'Scroll into view',
  reload: 'Reload',
};
const MATCHERS_BY_PHRASE = {
  'have text': 'toHaveText',
  contain: 'toContainText',
  'have value': 'toHaveValue',
  'have class': 'toHaveClass',
  'have attribute': 'toHaveAttribute',
  'have a length': 'toHaveCount',
  exist: 'toBeAttached',
  'be **visible': 'toBeVisible',
  'be **enabled': 'toBeEnabled',
  'be **disabled': 'toBeDisabled',
  'be **checked': 'toBeChecked',
  'be **focused': 'toBeFocused',
  'be **empty': 'toBeEmpty',
};
const ELEMENT_ASSERTION = /^expected \*\*(?:\[ )?<.*?\*\* (not )?to (.*)/s;
/** After one of these commands, the selector so far no longer identifies the subject. */
const TRAVERSAL_COMMAND = /^(children|closest|next|parent|prev|root|shadow|siblings)/;
/** The selector that the message of `contains` may have before its text. */
const CONTAINS_SELECTOR = /^(?:[a-z][a-z\d]*|[a-z\d]*[.#[][^,]*), /;
const MAX_TYPED_TEXTS = 100;

function getAssertionTitle(message: string): string {
  const [, negation = '', phrase = ''] = ELEMENT_ASSERTION.exec(message) ?? [];
  const entry = Object.entries(MATCHERS_BY_PHRASE).find(([start]) => phrase.startsWith(start));
  return entry ? `Expect "${negation}${entry[1]}"` : 'assert';
}

/** Tracks the subject of the current chain of commands. */
export class StepBuilder {
  #chainerId: string | undefined;
  #selector = '';
  /** In lower case. A selector for a new row or a suggestion may repeat one. */
  readonly #typedTexts: string[] = [];

  resetSubject(): void {
    this.#selector = '';
  }

  /** Updates the subject from a command, and returns the command's step if it is not a query. */
  addCommand({ name, type, chainerId, message = '' }: LogAttributes): CypressStep | null {
    if (type === 'parent' || chainerId !== this.#chainerId || TRAVERSAL_COMMAND.test(name)) {
      this.resetSubject();
    }
    this.#chainerId = chainerId;
    const subtitle = this.#getSubtitle();
    if (name === 'visit') {
      return { category: 'pw:api', title: 'Navigate', subtitle: message.split(' ')[0] };
    }
    if (name === 'assert')
      return { category: 'expect', title: getAssertionTitle(message), subtitle };
    if (name === 'type') this.#addTypedTexts(message);
    if (Object.hasOwn(ACTION_TITLES, name)) {
      return { category: 'pw:api', title: ACTION_TITLES[name], subtitle };
    }
    if (name === 'get') {
      this.#selector = message;
    } else if (name === 'find') {
      this.#selector = `${this.#selector} ${message}`.trim();
    } else if (name === 'contains') {
      this.#selector = `getByText(${JSON.stringify(message.replace(CONTAINS_SELECTOR, ''))})`;
    }
    return null;
  }

  /** Returns the step that stands for the query of the current subject, if there is one. */
  getQueryStep(): CypressStep | null {
    if (!this.#selector) return null;
    return { category: 'pw:api', title: 'Wait for', subtitle: this.#getSubtitle() };
  }

  #getSubtitle(): string {
    const selector = this.#selector;
    return this.#typedTexts.some((text) => selector.toLowerCase().includes(text)) ? '' : selector;
  }

  #addTypedTexts(message: string): void {
    const texts = message
      .toLowerCase()
      .split(/\{.*?\}/s)
      .map((text) => text.replace(/,\s*$/, '').trim());
    this.#typedTexts.push(...texts.filter((text) => text.length > 1));
    this.#typedTexts.splice(0, this.#typedTexts.length - MAX_TYPED_TEXTS);
  }
}
