// Reports Jest's tests, from the events that jest-circus sends to a test environment.
'use strict';
const { inspect } = require('util');
const { getMonotonicTime, setSandboxVariables } = require('../channel.cjs');
const { PrivateApi, checkPackageVersion } = require('../compatibility.cjs');
const { Logger } = require('../log.cjs');
const { Attempt, formatFileTitle } = require('./attempt.cjs');
const { registerWorker } = require('./worker.cjs');

/**
 * @typedef {{ name: string, parent?: Block }} Block
 * @typedef {Block & { asyncError: Error, errors: unknown[], invocations: number, failing?: boolean }} Test
 * @typedef {{ asyncError: Error, parent: Block, type: string }} Hook
 * @typedef {{ name: string, test: Test, hook: Hook, error: unknown, asyncError: Error }} CircusEvent
 * @typedef {{ process: NodeJS.Process }} Sandbox
 * @typedef {{ global: Sandbox, handleTestEvent?(event: CircusEvent, state: unknown): unknown }} Environment
 * @typedef {{ requireActual(importerPath: string, path: string): unknown }} Runtime
 * @typedef {[globalConfig: unknown, config: unknown, environment: Environment, runtime: Runtime, file: string]} RunParameters
 */

const log = new Logger('jest');
const api = new PrivateApi('Jest');
const MATCHERS_KEY = '$$jest-matchers-object';
const MATCHER_STATE_MEMBERS = [
  'suppressedErrors',
  'assertionCalls',
  'expectedAssertionsNumber',
  'isExpectingAssertions',
];
/**
 * Where each test and hook is defined, by the error that Jest keeps for the same purpose. Reading
 * the stack of Jest's own error would freeze its text before Jest sets the message.
 * @type {WeakMap<Error, Error>}
 */
const definitionSites = new WeakMap();

/**
 * @param {Block} block
 * @returns {string[]}
 */
function getTitleParts(block) {
  return block.parent ? [...getTitleParts(block.parent), block.name] : [];
}

/** @param {CircusEvent} event */
function saveDefinitionSite(event) {
  if (!api.checkMembers(event, event.name, ['asyncError'])) return;
  definitionSites.set(event.asyncError, new Error());
}

/**
 * Returns `error`, with the stack of the definition of `owner` if it has none of its own: a timeout
 * is only a string, and a test may throw any value.
 * @param {unknown} error
 * @param {Test | Hook} owner
 */
function ensureStack(error, owner) {
  const { stack, message = error } = Object(error);
  if (stack) return error;
  return {
    message: typeof message === 'string' ? message : inspect(error),
    stack: definitionSites.get(owner.asyncError)?.stack?.replace(/.*/, ''),
  };
}

/**
 * Returns whether a test has failed without throwing, which Jest checks only after the teardown.
 * @param {Sandbox} sandbox
 */
function hasDeferredFailure(sandbox) {
  const state = Reflect.get(sandbox, Symbol.for(MATCHERS_KEY))?.state;
  if (!api.checkMembers(state, `${MATCHERS_KEY}.state`, MATCHER_STATE_MEMBERS)) return false;
  const { suppressedErrors, assertionCalls, expectedAssertionsNumber } = state;
  return (
    suppressedErrors.length > 0 ||
    (expectedAssertionsNumber ?? assertionCalls) !== assertionCalls ||
    (state.isExpectingAssertions && !assertionCalls)
  );
}

/**
 * Returns a listener for the events of the test `file`. It returns a promise if Jest must wait.
 * @param {string} file
 * @param {Sandbox} sandbox
 * @returns {(event: CircusEvent) => Promise<unknown> | undefined}
 */
function createListener(file, sandbox) {
  /** @type {Map<Test, Attempt>} */
  const attempts = new Map();
  /** @type {number | undefined} */
  let hookStartTime;
  /** @type {(titleParts: string[], options: import('./attempt.cjs').AttemptOptions) => Attempt} */
  const startAttempt = (titleParts, options) =>
    new Attempt([formatFileTitle(file), ...titleParts], { file, canAwait: true, ...options });
  /** @type {(test: Test, status: 'passed' | 'failed' | 'skipped') => Attempt | undefined} */
  const endAttempt = (test, status) => {
    const attempt = attempts.get(test);
    attempts.delete(test);
    return attempt?.end(status);
  };

  /** @type {Record<string, ((event: CircusEvent) => Attempt | void) | undefined>} */
  const listeners = {
    setup: () => setSandboxVariables(sandbox.process.env),
    add_test: saveDefinitionSite,
    add_hook: saveDefinitionSite,
    hook_start() {
      hookStartTime = getMonotonicTime();
    },
    test_start({ test }) {
      if (!api.checkMembers(test, 'TestEntry', ['name', 'parent', 'errors', 'invocations'])) return;
      // A test that already has errors is not run: its `beforeAll` has failed.
      if (test.errors.length) return;
      attempts.set(test, startAttempt(getTitleParts(test), { attempt: test.invocations }));
    },
    test_skip: ({ test }) => endAttempt(test, 'skipped'),
    test_todo: ({ test }) => endAttempt(test, 'skipped'),
    test_fn_success({ test }) {
      const attempt = attempts.get(test);
      if (attempt && (test.errors.length || hasDeferredFailure(sandbox))) return attempt.fail();
      return undefined;
    },
    test_fn_failure: ({ test, error }) => attempts.get(test)?.fail(ensureStack(error, test)),
    hook_failure({ test, hook, error }) {
      if (test) return attempts.get(test)?.fail(ensureStack(error, hook));
      const titleParts = [...getTitleParts(hook.parent), hook.type];
      const attempt = startAttempt(titleParts, { monotonic: hookStartTime });
      return attempt.fail(ensureStack(error, hook)).end();
    },
    test_done({ test }) {
      const attempt = attempts.get(test);
      if (!attempt) return undefined;
      if (!test.errors.length) return endAttempt(test, test.failing ? 'skipped' : 'passed');
      if (!attempt.hasErrors) {
        // An entry is an error, or a pair of an error and its definition site.
        attempt.fail(...test.errors.map((entry) => ensureStack([entry].flat()[0], test)));
      }
      return endAttempt(test, 'failed');
    },
  };
  return (event) => (listeners[event.name]?.(event) || undefined)?.pendingMarks;
}

/**
 * Adds a listener before the `handleTestEvent` of `environment`, which it may not have.
 * @param {Environment} environment
 * @param {string} file
 */
function observeEnvironment(environment, file) {
  if (!api.checkMembers(environment, 'environment', ['global'])) return;
  const notifyListener = log.guard(createListener(file, environment.global));
  const { handleTestEvent } = environment;
  /** @type {Environment['handleTestEvent']} */
  const handleEvent = (event, state) => {
    const callOriginal = () => handleTestEvent?.call(environment, event, state);
    return notifyListener(event)?.then(callOriginal) || callOriginal();
  };
  const descriptor = { value: handleEvent, configurable: true, writable: true };
  Object.defineProperty(environment, 'handleTestEvent', descriptor);
}

/**
 * @param {NodeJS.Module} circus Jest's default `testRunner`, which loads before an environment copies the variables.
 * @returns {import('../types').WorkerHook | undefined}
 */
function installHook(circus) {
  if (!checkPackageVersion('jest-circus', circus.filename, [27, 30])) return undefined;
  const [owner, key] = circus.exports.default ? [circus.exports, 'default'] : [circus, 'exports'];
  const runFile = owner[key];
  if (typeof runFile !== 'function') {
    api.reportMissing('default export in jest-circus/runner');
    return undefined;
  }
  if (!registerWorker(true)) return undefined;
  /** @type {import('../types').WorkerHook} */
  const workerHook = {};
  /** @param {RunParameters} parameters */
  owner[key] = (...parameters) => {
    const [, , environment, runtime, file] = parameters;
    const monotonic = getMonotonicTime();
    log.tryCall(() => observeEnvironment(environment, file));
    workerHook.requireModule = (path) =>
      api.checkMembers(runtime, 'Runtime', ['requireActual'])
        ? runtime.requireActual(file, path)
        : undefined;
    const onLoadError = log.guard((/** @type {unknown} */ error) => {
      new Attempt([formatFileTitle(file)], { file, monotonic }).fail(error).end();
    });
    const result = runFile(...parameters);
    log.tryCall(() => void result.catch(onLoadError));
    return result;
  };
  return workerHook;
}

module.exports = { installHook };
