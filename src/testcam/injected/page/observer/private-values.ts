import { isTextField, type TextField } from './dom';
import { getTarget, sendReport, type WindowListeners } from './events';
import { FieldKind } from './field-patterns';
import type { SensitiveContent } from './sensitive-content';

/** Each report of a partial value reconfigures every page, so they are at least this far apart. */
const PARTIAL_VALUE_INTERVAL_MS = 50;

/**
 * Sends the values of password fields and masked fields to testcam's memory, so that they are
 * removed from messages and masked wherever a page shows them.
 */
export class PrivateValueReporter {
  readonly #content: SensitiveContent;
  readonly #reportedValues = new WeakMap<TextField, string>();
  /** The sensitive field whose value has changed since it was last reported. */
  #pendingField: TextField | null = null;
  #isPartialReportScheduled = false;

  constructor(listeners: WindowListeners, content: SensitiveContent) {
    this.#content = content;
    listeners.addListener('input', (event) => this.#handleInput(event as InputEvent));
    for (const type of ['change', 'focusout', 'submit', 'pagehide'] as const) {
      listeners.addListener(type, () => this.reportPendingValue());
    }
    // Text that appears after one of these is a response to it, not an echo of the last input.
    for (const type of ['keydown', 'pointerdown', 'submit', 'focusout'] as const) {
      listeners.addListener(type, () => content.echoes.setEditedValue(''));
    }
    listeners.addListener('focusout', () => (content.fieldHistory.typingTarget = null));
  }

  reportPendingValue(): void {
    const field = this.#pendingField;
    this.#pendingField = null;
    if (!field?.value || this.#reportedValues.get(field) === field.value) return;
    this.#reportedValues.set(field, field.value);
    sendReport({ kind: 'sensitive-text', text: field.value });
  }

  #handleInput(event: InputEvent): void {
    const { echoes, fieldHistory, isAutoMaskEnabled } = this.#content;
    const field = getTarget(event);
    if (field !== this.#pendingField) this.reportPendingValue();
    if (!isTextField(field)) return;
    // A single key is only part of a value.
    const isSingleKey = event.data?.length === 1;
    fieldHistory.typingTarget = isSingleKey ? field : null;
    if (this.#isPrivateField(field)) this.#pendingField = field;
    if (isAutoMaskEnabled) echoes.setEditedValue(this.#pendingField?.value ?? '');
    if (isAutoMaskEnabled && this.#pendingField) this.#reportJoinedSegments(field);
    if (!isSingleKey) this.reportPendingValue();
    else if (isAutoMaskEnabled && this.#pendingField) this.#schedulePartialReport();
  }

  /** This does not wait for a `change` event, since many pages submit a code at its last digit. */
  #reportJoinedSegments(field: TextField): void {
    const text = this.#content.createFieldClassifier().joinSegments(field);
    if (text) sendReport({ kind: 'sensitive-text', text });
  }

  #isPrivateField(field: TextField): boolean {
    const content = this.#content;
    if (field.type === 'password') {
      content.fieldHistory.addPasswordField(field);
      return true;
    }
    if (content.isMasked(field)) return true;
    const kind = content.isAutoMaskEnabled && content.createFieldClassifier().classifyField(field);
    // As a secret, an expiry date would match ordinary dates.
    return Boolean(kind) && kind !== FieldKind.CardExpiry;
  }

  #schedulePartialReport(): void {
    if (this.#isPartialReportScheduled) return;
    this.#isPartialReportScheduled = true;
    setTimeout(() => {
      this.#isPartialReportScheduled = false;
      if (this.#pendingField) sendReport({ kind: 'partial-value', text: this.#pendingField.value });
    }, PARTIAL_VALUE_INTERVAL_MS);
  }
}
