// The part of the hook for Vitest's browser mode that runs in each frame, before its own scripts.
// The code is sent as text, so it uses nothing outside itself.
'use strict';
/* global window */

/**
 * @typedef {import('./vitest-tasks.cjs').TaskEvent} TaskEvent
 * @typedef {Record<string, (...parameters: unknown[]) => unknown>} Runner
 */

/**
 * Sends the task events of Vitest's runner to the function `bindingName`, and makes the runner wait
 * until each failure has been captured.
 * @param {typeof import('./vitest-tasks.cjs').observeTasks} observeTasks
 * @param {string} bindingName
 */
function observePageRunner(observeTasks, bindingName) {
  /** @type {(event: TaskEvent) => Promise<void>} */
  const callBinding = Reflect.get(window, bindingName);
  /** @type {Promise<void> | undefined} */
  let lastDelivery;

  /** @param {unknown} error */
  function serializeError(error) {
    const { name, message, stack, diff } = Object(error);
    const worker = Reflect.get(window, '__vitest_worker__');
    if (!worker?.onFilterStackTrace) {
      emitEvent({ type: 'missingMember', member: '__vitest_worker__.onFilterStackTrace' });
    }
    const mappedStack = stack && (worker?.onFilterStackTrace?.(stack) ?? stack);
    return { name, diff, message: message || String(error), stack: mappedStack };
  }

  /** @param {TaskEvent} event */
  function emitEvent(event) {
    const isFailure = event.type === 'fail';
    const payload = isFailure ? { ...event, errors: event.errors.map(serializeError) } : event;
    // A rejection means that the page is closing, and the binding was the only way to log it.
    lastDelivery = callBinding(payload).catch(() => {});
  }

  /** @param {() => void} action */
  function tryCall(action) {
    try {
      action();
    } catch (error) {
      emitEvent({ type: 'hookError', stack: String(Object(error).stack) });
    }
  }

  /** @param {Runner} runner */
  function observeRunner(runner) {
    const missingNames = ['onCollected', 'onTaskFinished', 'onAfterRunFiles'].filter(
      (name) => typeof runner[name] !== 'function',
    );
    for (const name of missingNames) emitEvent({ type: 'missingMember', member: `runner.${name}` });
    if (missingNames.length) return;
    /** @type {(method: Runner[string]) => Runner[string]} */
    const awaitDeliveryBefore =
      (method) =>
      async (...parameters) => {
        await lastDelivery;
        return method.apply(runner, parameters);
      };
    const { onCollected, trace } = runner;
    runner.onCollected = (files, ...rest) => {
      tryCall(() => observeTasks(Object(files), emitEvent));
      return onCollected.call(runner, files, ...rest);
    };
    runner.onTaskFinished = awaitDeliveryBefore(runner.onTaskFinished);
    runner.onAfterRunFiles = awaitDeliveryBefore(runner.onAfterRunFiles);
    // Vitest 3 has no `trace`.
    if (!trace) return;
    runner.trace = (name, ...rest) =>
      (name === 'suite.afterAll' ? awaitDeliveryBefore(trace) : trace).call(runner, name, ...rest);
  }

  /** @type {(object: object, key: string, listener: (value: Runner) => void) => void} */
  function onFirstAssignment(object, key, listener) {
    Object.defineProperty(object, key, {
      configurable: true,
      set(value) {
        Object.defineProperty(object, key, { value, writable: true, enumerable: true });
        tryCall(() => listener(value));
      },
    });
  }

  onFirstAssignment(window, '__vitest_browser_runner__', (state) =>
    onFirstAssignment(state, 'runner', observeRunner),
  );
}

module.exports = { observePageRunner };
