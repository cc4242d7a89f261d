// Decides which text fields must be masked.
import { type Root, TEXT_FIELD_SELECTOR, type TextField } from './dom';
import { FieldGroups } from './field-groups';
import { FieldLabels, getAdjacentText } from './field-labels';
import {
  canBeCode,
  canBePassword,
  classifyDescription,
  FieldKind,
  isCardNumber,
  isPartialCardNumber,
} from './field-patterns';
import { type SecretMatcher, TextKind } from './secret-matcher';

const NON_TEXT_TYPE = /^(checkbox|radio|submit|button|reset|image|file|range|color)$/;
const MAX_RECENT_PASSWORD_FIELDS = 8;
const MAX_CACHED_DESCRIPTIONS = 2000;
/** A card's expiry date and security code are among this many fields after its number. */
const CARD_DETAIL_FIELD_COUNT = 4;

/** What is remembered about fields from one scan to the next. */
export class FieldHistory {
  /** The field that is being typed into one key at a time, whose value may be incomplete. */
  typingTarget: TextField | null = null;
  /** Every field that has had `type=password`. */
  readonly passwordFields = new WeakSet<Node>();
  /** The newest of those. A page may reveal one by replacing it with another field. */
  readonly #recentPasswordFields: TextField[] = [];
  readonly #kindsByDescription = new Map<string, FieldKind>();

  addPasswordField(field: TextField): void {
    if (this.passwordFields.has(field)) return;
    this.passwordFields.add(field);
    this.#recentPasswordFields.push(field);
    this.#recentPasswordFields.splice(
      0,
      this.#recentPasswordFields.length - MAX_RECENT_PASSWORD_FIELDS,
    );
  }

  /** Returns whether `value` is that of a password field which is no longer rendered. */
  isReplacedPassword(value: string): boolean {
    return this.#recentPasswordFields.some(
      (field) => field.value === value && !field.getClientRects().length,
    );
  }

  /** A cached `classifyDescription`, since every scan classifies every field. */
  classifyDescription(description: string): FieldKind {
    const cache = this.#kindsByDescription;
    if (cache.size > MAX_CACHED_DESCRIPTIONS) cache.clear();
    if (!cache.has(description)) cache.set(description, classifyDescription(description));
    return cache.get(description)!;
  }
}

/** Caches DOM lookups, so each scan or batch of mutations needs a new instance. */
export class FieldClassifier {
  readonly #history: FieldHistory;
  readonly #matcher: SecretMatcher;
  readonly #labels = new FieldLabels();
  readonly #groups = new FieldGroups(this.#labels);

  constructor(history: FieldHistory, matcher: SecretMatcher) {
    this.#history = history;
    this.#matcher = matcher;
  }

  /** Returns why `field` must be masked, or `FieldKind.Ordinary`, which is falsy. */
  classifyField(field: TextField): FieldKind {
    const { type, value } = field;
    if (type === 'password') this.#history.addPasswordField(field);
    if (type === 'password' || type === 'hidden') return FieldKind.Ordinary;
    const isNonText = NON_TEXT_TYPE.test(type);
    const kind = isNonText ? FieldKind.Ordinary : this.#classifyTextField(field);
    const matcher = this.#matcher;
    if (kind || !matcher.hasSecrets) return kind;
    const hasSecret =
      matcher.containsSecret(value, isNonText ? TextKind.Prose : TextKind.Value) ||
      matcher.containsSecret(field.placeholder);
    return hasSecret ? FieldKind.Secret : FieldKind.Ordinary;
  }

  /** Returns the sensitive fields in `root`, and the elements that display their characters. */
  findSensitiveFields(root: Root | Element): Element[] {
    const results = [];
    let fieldsSinceCardNumber = Infinity;
    for (const field of root.querySelectorAll<TextField>(TEXT_FIELD_SELECTOR)) {
      const kind = this.classifyField(field);
      if (kind === FieldKind.CardNumber) fieldsSinceCardNumber = 0;
      else if (field.type !== 'hidden') fieldsSinceCardNumber++;
      if (kind) {
        results.push(kind === FieldKind.Code ? findCodeDisplay(field) : field);
      } else if (fieldsSinceCardNumber <= CARD_DETAIL_FIELD_COUNT && this.#isCardDetail(field)) {
        results.push(field);
      }
    }
    return results;
  }

  /** Returns the complete value that is split over `field` and its neighbors, or else ''. */
  joinSegments(field: TextField): string {
    return field.localName === 'input' ? this.#groups.joinSegments(field as HTMLInputElement) : '';
  }

  #classifyTextField(field: TextField): FieldKind {
    const history = this.#history;
    if (history.passwordFields.has(field)) return FieldKind.Password;
    const { value } = field;
    const label = this.#labels.getLabel(field);
    const description = this.#labels.describeField(field, label);
    const describedKind = history.classifyDescription(description);
    if (describedKind && describedKind !== FieldKind.Password) return describedKind;
    if (value && isCardNumber(value)) return FieldKind.CardNumber;
    if (field.localName !== 'input' || /^(search|email)$/.test(field.type))
      return FieldKind.Ordinary;
    if (field === history.typingTarget && isPartialCardNumber(value)) return FieldKind.CardNumber;
    // An empty field shows nothing, and weaker evidence should not slow down its page's recording.
    if (!value) return FieldKind.Ordinary;
    if (describedKind || (history.isReplacedPassword(value) && canBePassword(description))) {
      return FieldKind.Password;
    }
    if (!label && /^[\d\s/-]+$/.test(value)) {
      const adjacentKind = history.classifyDescription(getAdjacentText(field));
      if (adjacentKind && adjacentKind !== FieldKind.Password) return adjacentKind;
    }
    return this.#groups.classifySegment(field as HTMLInputElement);
  }

  /** Returns whether `field`, which follows a card number, holds an expiry date or a security code. */
  #isCardDetail(field: TextField): boolean {
    if (!/^(text|tel|number)$/.test(field.type)) return false;
    if (/^[01]\d ?\/ ?\d{0,4}$/.test(field.value)) return true;
    const isShort = field.maxLength === 3 || field.maxLength === 4;
    if (!(isShort ? /^\d+$/ : /^\d{3,4}$/).test(field.value)) return false;
    return canBeCode(`${this.#labels.describeField(field)} ${getAdjacentText(field)}`);
  }
}

/** Returns the element that draws the characters of an invisible code `field`, or else `field`. */
function findCodeDisplay(field: TextField): Element {
  const wrappers = [field.parentElement, field.parentElement?.parentElement];
  const containsValue = (wrapper?: Element | null) =>
    field.value && wrapper?.textContent?.replace(/[^\p{L}\d]/gu, '') === field.value;
  return wrappers.find(containsValue) ?? field;
}
