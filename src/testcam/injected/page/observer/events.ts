// Receives the window's events, and sends reports to Python.
import type { Report } from '../protocol';

/** Sends `report`, with the time of `event` if one is given. */
export function sendReport(report: Report, event?: Event): void {
  const ageMs = event ? performance.now() - event.timeStamp : 0;
  globalThis.testcamReport?.(JSON.stringify({ time: (Date.now() - ageMs) / 1000, ...report }));
}

/** Wraps `callback` so that it never throws, since the suite would see the error as the page's. */
export function suppressErrors<Arguments extends unknown[], Result>(
  callback: (...args: Arguments) => Result,
): (...args: Arguments) => Result | undefined {
  return (...args) => {
    try {
      return callback(...args);
    } catch {
      return undefined;
    }
  };
}

/** Returns the target of `event`, even inside an open shadow root. */
export const getTarget = (event: Event) => event.composedPath()[0] as HTMLElement;

interface EventMap extends WindowEventMap {
  visibilitychange: Event;
  __playwright_reset_targets__: Event;
  __playwright_mark_target__: Event;
}
export type EventType = keyof EventMap;
export type Listener<Type extends EventType> = (event: EventMap[Type]) => unknown;

/** The observer's passive, capturing listeners. They run in the order in which they were added. */
export class WindowListeners {
  readonly #listenersByType = new Map<string, EventListener[]>();
  /** Only this listener is attached, since a page's metrics count each DOM listener. */
  readonly #dispatchEvent = (event: Event) => {
    for (const listener of this.#listenersByType.get(event.type)!) listener(event);
  };

  addListener<Type extends EventType>(type: Type, listener: Listener<Type>): void {
    const listeners = this.#listenersByType.get(type) ?? [];
    this.#listenersByType.set(type, [...listeners, suppressErrors(listener) as EventListener]);
  }

  /** Like `addListener`, but ignores events that a script dispatched. */
  addTrustedListener<Type extends EventType>(type: Type, listener: Listener<Type>): void {
    this.addListener(type, (event) => event.isTrusted && listener(event));
  }

  /** Attaches every listener to the window. Those that are already attached are unaffected. */
  attachAll(): void {
    for (const type of this.#listenersByType.keys()) {
      addEventListener(type, this.#dispatchEvent, { capture: true, passive: true });
    }
  }
}
