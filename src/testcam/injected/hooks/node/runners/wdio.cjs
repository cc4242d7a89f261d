// Runs in a WebdriverIO worker. Its Mocha is observed like any other, and its Cucumber.js has a
// hook of its own. Jasmine is observed through the hooks of WebdriverIO's configuration.
'use strict';
const { realpathSync } = require('fs');
const { fileURLToPath, pathToFileURL } = require('url');
const { getMonotonicTime } = require('../channel.cjs');
const { PrivateApi, checkPackageVersion } = require('../compatibility.cjs');
const { Logger } = require('../log.cjs');
const { Attempt, formatFileTitle, outerRunner } = require('./attempt.cjs');
const { observeRunners } = require('./mocha-runner.cjs');
const { observeMethod, registerWorker } = require('./worker.cjs');

/**
 * @typedef {'beforeTest' | 'afterTest' | 'beforeHook' | 'afterHook'} HookName
 * @typedef {(test: { fullName: string }, context: unknown, result: { error?: Error, skipped?: boolean }, hookName: string) => void} Hook
 * @typedef {Record<HookName, Hook[]> & { framework: string, capabilities: unknown[] }} Config
 *
 * @typedef {object} Runner
 * @property {Config} _config
 * @property {{ _mocha: { constructor: import('./mocha-runner.cjs').Mocha } }} [_framework]
 * @property {string[]} _specs
 * @property {number} _specFileRetryAttempts
 */

const log = new Logger('wdio');
const api = new PrivateApi('WebdriverIO');

/**
 * Puts `listener` before the user's own hooks of that `name`, which may close the page.
 * @param {Runner} runner
 * @param {HookName} name
 * @param {Hook} listener
 */
function prependHook(runner, name, listener) {
  runner._config[name].unshift(log.guard(listener));
}

/** @param {Runner} runner */
function observeMocha(runner) {
  const framework = runner._framework;
  if (!api.checkMembers(framework, 'MochaAdapter', ['_mocha']) || !framework) return;
  /** @param {() => void} failCurrentTest */
  function onRun(failCurrentTest) {
    /** @type {Hook} */
    const onResult = (_test, _context, { error }) => error && failCurrentTest();
    prependHook(runner, 'afterTest', onResult);
    prependHook(runner, 'afterHook', onResult);
  }
  observeRunners(framework._mocha.constructor, () => true, onRun);
}

/** @param {Runner} runner */
function observeJasmine(runner) {
  /** @type {Attempt | undefined} */
  let attempt;
  /** @type {number | undefined} */
  let hookStartTime;
  /** @type {string | undefined} */
  let reportedStack;
  prependHook(runner, 'beforeTest', (test) => (attempt = new Attempt([test.fullName])));
  prependHook(runner, 'afterTest', (_test, _context, { error, skipped }) => {
    reportedStack = error?.stack;
    if (error) attempt?.fail(error);
    attempt?.end(skipped ? 'skipped' : undefined);
  });
  prependHook(runner, 'beforeHook', () => (hookStartTime = getMonotonicTime()));
  prependHook(runner, 'afterHook', (test, _context, { error }, hookName) => {
    // A test's own error is passed again to each hook that follows it.
    if (!error || (hookName.startsWith('after') && error.stack === reportedStack)) return;
    const isSuiteHook = hookName.endsWith('All');
    const owner = isSuiteHook ? formatFileTitle(fileURLToPath(runner._specs[0])) : test.fullName;
    new Attempt([owner, hookName], { monotonic: hookStartTime }).fail(error).end();
  });
}

/**
 * Reports the tests that Jasmine does not start, for which WebdriverIO calls no hook.
 * @param {Runner} runner
 */
function observeSkippedSpecs(runner) {
  if (!api.checkMembers(globalThis, 'globalThis', ['jasmine'])) return;
  let hasStarted = false;
  prependHook(runner, 'beforeTest', () => (hasStarted = true));
  /** @param {{ fullName: string, status: string }} spec */
  function onSpecDone({ fullName, status }) {
    // A test that a filter leaves out is 'excluded', and is not part of the run.
    if (status === 'pending' && !hasStarted) new Attempt([fullName]).end('skipped');
    hasStarted = false;
  }
  Reflect.get(globalThis, 'jasmine')
    .getEnv()
    .addReporter({ specDone: log.guard(onSpecDone) });
}

/** @param {Runner} runner */
function hasRunnerState(runner) {
  return api.checkMembers(runner, 'Runner', ['_config', '_framework', '_specs']);
}

/**
 * A first, stubbed session starts after the configuration is read and before the framework loads.
 * @param {Runner} runner
 */
function onStartSession(runner) {
  if (!hasRunnerState(runner) || runner._framework) return;
  if (runner._config.framework === 'jasmine') observeJasmine(runner);
}

/**
 * @param {Runner} runner
 * @param {Config} config
 * @param {{ browserName?: string }} capabilities
 */
function onInitSession(runner, config, capabilities) {
  if (!hasRunnerState(runner)) return;
  api.checkMembers(runner, 'Runner', ['_specFileRetryAttempts']);
  outerRunner.isRetryingFile = runner._specFileRetryAttempts > 0;
  // Each capability runs the same tests. A worker's id starts with the index of its capability.
  if (config.capabilities.length > 1) {
    const index = parseInt(process.env.WDIO_WORKER_ID || '', 10);
    outerRunner.titlePrefix = `${capabilities.browserName || 'capability'} ${index + 1}`;
  }
  if (config.framework === 'mocha') observeMocha(runner);
  if (config.framework === 'jasmine') observeSkippedSpecs(runner);
}

/** @param {string} programPath */
async function observeRunner(programPath) {
  const program = await import(pathToFileURL(programPath).href);
  const isSupported =
    api.checkMembers(program, 'local-runner', ['runner']) &&
    api.checkMembers(program.runner, 'Runner', ['_startSession', '_initSession']);
  if (!isSupported) return;
  observeMethod(program.runner, '_startSession', onStartSession);
  observeMethod(program.runner, '_initSession', onInitSession);
}

function installHook() {
  const programPath = realpathSync(process.argv[1]);
  if (!checkPackageVersion('@wdio/local-runner', programPath, [9, 10])) return;
  if (!registerWorker(true)) return;
  // The program sends this message as it starts. An earlier import would run the program before
  // the user's loaders.
  observeMethod(process, 'send', (_process, /** @type {{ name?: string } | null} */ message) =>
    message?.name === 'ready' ? observeRunner(programPath) : undefined,
  );
}

module.exports = { installHook };
