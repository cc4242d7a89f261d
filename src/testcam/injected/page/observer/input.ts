// Reports pointer, touch and keyboard input, and when the tab becomes visible.
import type { Point, PointerPhase, PointerPosition, ScrollDirection } from '../protocol';
import { isTopFrame } from './dom';
import {
  type EventType,
  getTarget,
  type Listener,
  sendReport,
  type WindowListeners,
} from './events';
import { toPageCoordinates } from './geometry';
import type { SensitiveContent } from './sensitive-content';

const MODIFIER_KEY = /^(Control|Shift|Alt|AltGraph|Meta|CapsLock|NumLock)$/;
/** The DOM's name of each modifier, by its name in reports. */
const MODIFIERS = { Ctrl: 'Control', Alt: 'Alt', Shift: 'Shift', Super: 'Meta', AltGr: 'AltGraph' };

/** Assumes that a window has its toolbars at the top, and borders of equal width elsewhere. */
function toScreenPoint([x, y]: Point): Point {
  const { screenX, screenY, outerWidth, innerWidth, outerHeight, innerHeight } = top!;
  const borderWidth = (outerWidth - innerWidth) / 2;
  return [screenX + borderWidth + x, screenY + outerHeight - innerHeight - borderWidth + y];
}

function getPointerPosition(event: MouseEvent, content: SensitiveContent): PointerPosition {
  // The positions of presses on a masked keypad would reveal what was entered.
  if (content.isMasked(getTarget(event))) return {};
  const { isTrusted, screenX, screenY, clientX, clientY } = event;
  const pagePoint = toPageCoordinates<Point>([clientX, clientY]);
  // A scripted event has no real screen position, and may have no position at all.
  if (!isTrusted && !(pagePoint && (clientX || clientY))) return {};
  if (!pagePoint) return { screen: [screenX, screenY], client: [clientX, clientY], top: false };
  const { scale, offsetLeft, offsetTop } = top!.visualViewport!;
  const client: Point = [(pagePoint[0] - offsetLeft) * scale, (pagePoint[1] - offsetTop) * scale];
  return { screen: isTrusted ? [screenX, screenY] : toScreenPoint(client), client };
}

function getScrollDirection({ deltaX, deltaY }: WheelEvent): ScrollDirection {
  if (Math.abs(deltaX) > Math.abs(deltaY)) return deltaX > 0 ? 'right' : 'left';
  return deltaY > 0 ? 'down' : 'up';
}

function reportKey(event: KeyboardEvent): void {
  const { key } = event;
  // Autofill dispatches an event with no key.
  if (key === undefined || MODIFIER_KEY.test(key)) return;
  const modifiers = Object.entries(MODIFIERS)
    .filter(([, domName]) => event.getModifierState(domName))
    .map(([name]) => name);
  const isChord = (event.ctrlKey || event.altKey || event.metaKey) && !modifiers.includes('AltGr');
  const isOnNumpad = event.location === KeyboardEvent.DOM_KEY_LOCATION_NUMPAD;
  const isNamedKey = /^[A-Z]\w+$/.test(key) && (!isOnNumpad || key === 'Enter');
  // A typed character is never reported.
  sendReport(isNamedKey || isChord ? { kind: 'key', key, modifiers } : { kind: 'key' }, event);
}

export function reportInput(listeners: WindowListeners, content: SensitiveContent): void {
  /** The number, from 1, of each finger that is down, by pointer id. */
  const fingers = new Map<number, number>();

  /** Cypress dispatches its input from a script. Under any other driver, that is the app's event. */
  function addInputListener<Type extends EventType>(type: Type, listener: Listener<Type>): void {
    listeners.addListener(type, (event) => {
      if (event.isTrusted || globalThis.testcamScriptedInput) listener(event);
    });
  }

  const createPointerListener = (kind: PointerPhase) => (event: MouseEvent) => {
    const { pointerType, pointerId } = event as PointerEvent;
    if (pointerType === 'touch' && !fingers.has(pointerId)) {
      fingers.set(pointerId, Math.max(0, ...fingers.values()) + 1);
    }
    const position = getPointerPosition(event, content);
    if (position.screen || kind === 'up') {
      sendReport({ kind, finger: fingers.get(pointerId) ?? 0, ...position }, event);
    }
    if (kind === 'up') fingers.delete(pointerId);
  };
  addInputListener('pointerdown', createPointerListener('down'));
  addInputListener('pointermove', createPointerListener('move'));
  addInputListener('pointerup', createPointerListener('up'));
  listeners.addTrustedListener('dragover', createPointerListener('move'));
  listeners.addTrustedListener('dragend', createPointerListener('up'));
  // The browser has turned the touch into a scroll. The event has no position.
  listeners.addTrustedListener('pointercancel', (event) => {
    const finger = fingers.get(event.pointerId);
    if (finger) sendReport({ kind: 'up', finger }, event);
    fingers.delete(event.pointerId);
  });
  listeners.addTrustedListener('wheel', (event) => {
    const position = getPointerPosition(event, content);
    if (!position.screen) return;
    sendReport({ kind: 'scroll', direction: getScrollDirection(event), ...position }, event);
  });

  addInputListener('keydown', reportKey);
  // A filled value arrives with no key events.
  listeners.addTrustedListener('input', (event) => {
    const { inputType } = event as InputEvent;
    if (/^insert(Composition)?Text$/.test(inputType)) sendReport({ kind: 'key' }, event);
  });

  // A tab that is brought to the front is the one that the test uses.
  listeners.addTrustedListener('visibilitychange', () => {
    if (isTopFrame() && !document.hidden) sendReport({ kind: 'tab-visible' });
  });
}
