// Reports the test's actions as steps, whose titles contain no typed or masked text.
import { getLabelText, getRoot, isEditable } from './dom';
import { getTarget, sendReport, type WindowListeners } from './events';
import type { SensitiveContent } from './sensitive-content';

const CONTROL_SELECTOR =
  'a[href], button, input, select, textarea, label, summary, [role], [contenteditable]';
const MAX_CONTROL_DEPTH = 6;
const ROLES_BY_TAG: Record<string, string | undefined> = {
  A: 'link',
  BUTTON: 'button',
  SELECT: 'list',
  SUMMARY: 'section',
};
const BUTTON_TYPE = /^(submit|button|reset)$/;
const SECONDARY_BUTTON = 2;
const MAX_NAME_LENGTH = 40;
/** `innerText` forces a layout, so it is not read from an element with more text than this. */
const MAX_TEXT_CONTENT_LENGTH = 400;
const MAX_TYPED_VALUES = 100;

/** Any element. Only some have the properties of an input or a label. */
type Control = HTMLElement & Partial<HTMLInputElement & Pick<HTMLLabelElement, 'control'>>;

function findLabel(element: Control): Element | null {
  const labelId = element.getAttribute('aria-labelledby');
  return element.labels?.[0] ?? (labelId ? getRoot(element).getElementById?.(labelId) : null);
}

function getAccessibleName(element: Control, label: Element | null): string {
  const candidates = [
    element.getAttribute('aria-label'),
    label && getLabelText(label),
    element.tagName === 'INPUT' && BUTTON_TYPE.test(element.type!) && element.value,
    isEditable(element)
      ? element.placeholder || element.name
      : element.textContent.length < MAX_TEXT_CONTENT_LENGTH && element.innerText,
    element.title || element.alt,
  ];
  const name = candidates.find((text) => typeof text === 'string' && text.trim()) || '';
  return name.trim().replace(/\s+/g, ' ');
}

function describeClick(control: Control, event: MouseEvent): [verb: string, role: string] {
  const type = control.type ?? '';
  if (type === 'checkbox') return [control.checked ? 'Uncheck' : 'Check', ''];
  if (type === 'radio') return ['Check', ''];
  const implicitRole = ROLES_BY_TAG[control.tagName] ?? (BUTTON_TYPE.test(type) ? 'button' : '');
  const verb = event.button === SECONDARY_BUTTON ? 'Right-click' : 'Click';
  return [verb, control.getAttribute('role') || implicitRole];
}

export function reportSteps(listeners: WindowListeners, content: SensitiveContent): void {
  /** What was typed into each field, in lower case. A suggestion or a new row may repeat it. */
  const typedValues = new Map<Element, string>();
  /** The field of the current Fill step. */
  let filledField: Element | null = null;

  function describeElement(element: Control, role: string): string {
    const label = findLabel(element);
    if (content.hasSensitiveText(element) || (label && content.hasSensitiveText(label))) {
      return 'a hidden element';
    }
    const name = getAccessibleName(element, label);
    const repeatsTypedText = [...typedValues.values()].some(
      (value) => value.length > 1 && name.toLowerCase().includes(value),
    );
    // A truncated secret would no longer be recognized, so a long name is omitted instead.
    return repeatsTypedText || name.length > MAX_NAME_LENGTH ? role : `${role} ${name}`.trim();
  }

  function reportStep(verb: string, role: string, element: Control, event: Event): void {
    const subject = describeElement(element, role) || (verb === 'Fill' ? 'a field' : 'the page');
    sendReport({ kind: 'step', text: `${verb} ${subject}` }, event);
  }

  listeners.addTrustedListener('pointerdown', (event) => {
    filledField = null;
    const path = event.composedPath().slice(0, MAX_CONTROL_DEPTH) as Control[];
    const element = path.find((node) => node.matches?.(CONTROL_SELECTOR)) ?? path[0];
    const control = element.control ?? element;
    reportStep(...describeClick(control, event), control, event);
  });
  listeners.addTrustedListener('input', (event) => {
    if (!(event as InputEvent).inputType) return;
    const field: Control = getTarget(event);
    if (field !== filledField) reportStep('Fill', '', field, event);
    filledField = field;
    typedValues.set(field, (field.value ?? field.textContent).trim().toLowerCase());
    if (typedValues.size > MAX_TYPED_VALUES) typedValues.delete(typedValues.keys().next().value!);
  });
  // Drivers select an option with a scripted event.
  listeners.addListener('change', (event) => {
    const target = getTarget(event);
    if (target.tagName === 'SELECT') reportStep('Select in', '', target, event);
  });
  listeners.addTrustedListener('keydown', (event) => {
    if (/^(Enter|Escape)$/.test(event.key)) {
      sendReport({ kind: 'step', text: `Press ${event.key}` }, event);
    }
  });
}
