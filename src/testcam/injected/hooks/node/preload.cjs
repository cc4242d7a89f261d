// deno-coverage-ignore-file
// Loaded into every Node process of the command, through NODE_OPTIONS. Most processes need no hook,
// so this file only installs watchers, which load the other files on demand. A syntax error here
// would stop any program, so it uses no syntax newer than ES2018.
'use strict';

/**
 * @typedef {import('./types').WorkerHook} WorkerHook
 * @typedef {import('./types').SpawnOptions} SpawnOptions
 * @typedef {import('child_process').ChildProcess} ChildProcess
 */

const { env } = process;
const isOutsideTest = () => !env.TESTCAM_IN_TEST;
const isVitestProcess = () => isOutsideTest() && env.VITEST;
const hasUserReporter = () =>
  isOutsideTest() && env.PW_TEST_REPORTER !== getHookValues().PW_TEST_REPORTER;

/**
 * The hooks for processes that can be recognised at start-up: each file, and its condition.
 * @type {Record<string, () => unknown>}
 */
const PROCESS_HOOKS = {
  'playwright-worker.cjs': () => process.send && env.TESTCAM_PLAYWRIGHT === String(process.ppid),
  'node-test.cjs': () =>
    isOutsideTest() &&
    (env.NODE_TEST_CONTEXT || process.execArgv.some((flag) => /test-isolation=none/.test(flag))),
  'vitest.cjs': isVitestProcess,
  'vitest-main.cjs': () => isOutsideTest() && /\/vitest(\.mjs)?$/.test(process.argv[1]),
  'wdio.cjs': () => isOutsideTest() && env.WDIO_WORKER_ID && process.send,
};

/**
 * The hooks for modules that any program may load.
 * @type {[directorySuffix: string, moduleFile: string, hookFile: string, isNeeded?: () => unknown][]}
 */
const MODULE_HOOKS = [
  ['/jest-circus', 'runner.js', 'jest.cjs'],
  ['/jest-circus/build', 'runner.js', 'jest.cjs'],
  ['/@cucumber/cucumber/lib/runtime', 'test_case_runner.js', 'cucumber.cjs'],
  ['/@cucumber/cucumber/lib/runtime', 'worker.js', 'cucumber.cjs'],
  ['/@cucumber/cucumber/lib/runtime', 'executor.js', 'cucumber.cjs'],
  ['/@cucumber/cucumber/lib/runtime', 'run_test_run_hooks.js', 'cucumber.cjs'],
  ['/playwright-core', 'index.js', 'vitest-browser.cjs', isVitestProcess],
  ['/playwright/lib/common', 'index.js', 'playwright-config.cjs', hasUserReporter],
  ['/playwright/lib/common', 'config.js', 'playwright-config.cjs', hasUserReporter],
];

/** @type {WorkerHook | undefined} */
let workerHook;
/** @type {Record<string, string> | undefined} */
let hookValues;

/** Returns the text that loads a hook, by the name of its variable. */
function getHookValues() {
  return hookValues || JSON.parse(env.TESTCAM_NODE_HOOKS || '{}');
}

/**
 * Removes testcam's part from each variable in `names`. It is defined here because Node's
 * permission model lets a preloaded file be read, but no other file of ours.
 * @type {import('./types').RemoveHooks}
 */
function removeHooks(variables, names = Object.keys(getHookValues())) {
  for (const name of names) {
    const value = variables[name];
    const hookValue = getHookValues()[name];
    if (!value || !value.includes(hookValue)) continue;
    variables[name] = value.replace(hookValue, '').trim();
    if (!variables[name]) delete variables[name];
  }
}

/**
 * Calls `action`, and logs an exception instead of throwing it. The log is loaded only then.
 * @template Result
 * @param {() => Result} action
 */
function tryCall(action) {
  try {
    return action();
  } catch (error) {
    try {
      const { Logger } = require('./log.cjs');
      new Logger('preload').write('ERROR', 'A hook failed', error);
    } catch (loadError) {
      // This Node is too old to parse log.cjs, or may not read it. stderr belongs to the suite.
    }
    return undefined;
  }
}

/**
 * Loads the runner's hook `hookFile`, and calls its `installHook`.
 * @param {string} hookFile
 * @param {NodeJS.Module} [runnerModule]
 */
function loadHook(hookFile, runnerModule) {
  // Loaded before the suite can mock `fs`, with which `require` reads.
  require('./spawn.cjs');
  workerHook = require(`./runners/${hookFile}`).installHook(runnerModule) || workerHook;
}

/** @param {SpawnOptions} options */
function prepareSpawn(options) {
  tryCall(() => require('./spawn.cjs').prepareSpawn(options, workerHook, removeHooks));
}

/**
 * Wraps the internal `spawn` method of `owner`, which is a ChildProcess or its prototype.
 * @param {{ spawn(options: SpawnOptions): unknown }} owner
 */
function wrapSpawn(owner) {
  const { spawn } = owner;
  /**
   * @this {ChildProcess}
   * @param {SpawnOptions} options
   */
  function spawnWithHooks(options) {
    prepareSpawn(options);
    const result = spawn.call(this, options);
    tryCall(() => require('./spawn.cjs').reportThreadChild(this));
    tryCall(() => require('./spawn.cjs').connectBrowser(this, options, workerHook));
    return result;
  }
  const descriptor = { value: spawnWithHooks, configurable: true, writable: true };
  Object.defineProperty(owner, 'spawn', descriptor);
}

function watchSpawns() {
  // Loading child_process costs several milliseconds, but Node 18 does not publish its children.
  if (parseInt(process.versions.node, 10) < 20) {
    wrapSpawn(Object(require('child_process').ChildProcess.prototype));
    return;
  }
  require('diagnostics_channel').subscribe('child_process', (message) =>
    tryCall(() => wrapSpawn(Object(message).process)),
  );
}

function watchSynchronousSpawns() {
  // With --pending-deprecation, Node warns of process.binding.
  const wasSilent = process.noDeprecation;
  if (!wasSilent) process.noDeprecation = true;
  /** @type {{ spawn(options: SpawnOptions, ...rest: unknown[]): unknown } | undefined} */
  const binding = tryCall(() => Object(process).binding('spawn_sync'));
  if (!wasSilent) delete process.noDeprecation;
  if (!binding) return;
  const { spawn } = binding;
  binding.spawn = (options, ...rest) => {
    prepareSpawn(options);
    return spawn.call(binding, options, ...rest);
  };
}

/** From Node 22.15, a wrapper such as pnpm's can replace itself with a native program. */
function watchExec() {
  const execve = Reflect.get(process, 'execve');
  if (!execve) return;
  /** @type {(file: string, args?: string[], variables?: NodeJS.ProcessEnv) => unknown} */
  const execWithHooks = (file, args = [], variables = process.env) => {
    const prepareExec = () =>
      require('./spawn.cjs').prepareVariables({ file, args }, variables, workerHook, removeHooks);
    return execve.call(process, file, args, tryCall(prepareExec) || variables);
  };
  Reflect.set(process, 'execve', execWithHooks);
}

/**
 * Installs `hookFile` as soon as `runnerModule` has finished loading.
 * @param {NodeJS.Module | undefined} runnerModule
 * @param {string} hookFile
 */
function installWhenLoaded(runnerModule, hookFile) {
  if (!runnerModule || runnerModule.loaded) return;
  Object.defineProperty(runnerModule, 'loaded', {
    get: () => false,
    set(value) {
      Object.defineProperty(runnerModule, 'loaded', { value, writable: true });
      tryCall(() => loadHook(hookFile, runnerModule));
    },
  });
}

// Node calls `_nodeModulePaths` as it starts to load a module. Unlike `require`, that call is
// in the stack of no error of the suite's.
function watchModules() {
  /** @type {{ _nodeModulePaths(directory: string): string[] }} */
  const Module = Object(module.constructor);
  const getSearchPaths = Module._nodeModulePaths;
  Module._nodeModulePaths = (directory) => {
    for (const [suffix, moduleFile, hookFile, isNeeded] of MODULE_HOOKS) {
      if (!String(directory).endsWith(suffix)) continue;
      tryCall(() => {
        if (isNeeded && !isNeeded()) return;
        installWhenLoaded(require.cache[`${directory}/${moduleFile}`], hookFile);
      });
    }
    return getSearchPaths.call(Module, directory);
  };
}

/** A script that replaced MOCHA_OPTIONS may start Mocha directly, with no Node as its parent. */
function restoreMochaHook() {
  const { MOCHA_OPTIONS: options } = env;
  if (options === undefined || options.includes(getHookValues().MOCHA_OPTIONS || '')) return;
  if (isOutsideTest()) require('./hook-variables.cjs').addHook(env, 'MOCHA_OPTIONS');
}

function main() {
  delete require.cache[__filename];
  // Parsed now, since the suite may later spy on JSON or clear the variable.
  hookValues = getHookValues();
  if (process.permission) {
    removeHooks(env);
    return;
  }
  [watchSpawns, watchSynchronousSpawns, watchExec, watchModules, restoreMochaHook].forEach(tryCall);
  for (const [hookFile, isNeeded] of Object.entries(PROCESS_HOOKS)) {
    if (isNeeded()) tryCall(() => loadHook(hookFile));
  }
}

// Deno asks for permission to read each variable, and its children cannot be watched from here.
if (!process.versions.deno) tryCall(main);
