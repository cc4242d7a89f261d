// Runs whenever a Node process starts another. It decides which hooks the child gets, gives a
// worker's child the worker's display, and shares a browser's pipe with testcam.
'use strict';
const { basename } = require('path');
const { Command } = require('./command.cjs');
const { addHook, addLauncher } = require('./hook-variables.cjs');

/**
 * @typedef {import('./types').Program} Program
 * @typedef {import('./types').SpawnOptions} SpawnOptions
 * @typedef {import('./types').WorkerHook} WorkerHook
 */

const loadBridge = () => require('./playwright-bridge/browser.cjs');

/**
 * @param {SpawnOptions} options
 * @returns {NodeJS.ProcessEnv}
 */
function parseVariables(options) {
  return Object.fromEntries(options.envPairs.map((pair) => pair.split(/=(.*)/s, 2)));
}

/**
 * Returns whether `args` are those with which Playwright starts its own Firefox, its WebKit or a
 * stock Firefox.
 * @param {string[]} args
 */
function needsBridge(args) {
  return (
    args.includes('-juggler-pipe') ||
    args.includes('--inspector-pipe') ||
    (args.includes('--remote-debugging-port=0') && args.includes('--profile'))
  );
}

/**
 * Restores the hook in `variables` if this process has replaced NODE_OPTIONS, as cross-env does,
 * and adds the launcher if the child may do so, as the shell of an npm script does.
 * @param {Program} options
 * @param {Command} command
 * @param {NodeJS.ProcessEnv} variables
 */
function restoreHooks(options, command, variables) {
  // A test that sets the variable for a program of its own may assert on the value.
  if (!variables.TESTCAM_NODE_HOOKS || variables.TESTCAM_IN_TEST) return;
  // A variable that was deleted stays so: Playwright and Cypress delete it for Electron.
  if (variables.NODE_OPTIONS !== undefined) addHook(variables, 'NODE_OPTIONS');
  const isNode = options.file === process.execPath || basename(options.file) === 'node';
  if (!isNode && (variables.TESTCAM_NODE_OPTIONS || command.containsNodeOptions())) {
    addLauncher(variables);
  }
}

/**
 * Returns the environment for a program that is about to start with `requestedVariables`.
 * @param {Program} options
 * @param {NodeJS.ProcessEnv} requestedVariables
 * @param {WorkerHook | undefined} workerHook
 * @param {import('./types').RemoveHooks} removeHooks
 */
function prepareVariables(options, requestedVariables, workerHook, removeHooks) {
  const variables = { ...requestedVariables };
  const command = new Command(options, variables);
  restoreHooks(options, command, variables);
  if (command.usesPermissionModel()) removeHooks(variables);
  else if (command.canStartPackagedElectron()) removeHooks(variables, ['NODE_OPTIONS']);

  if (!options.args.some((argument) => /^--?headless\b/.test(argument))) {
    // A headless browser draws on no display, so none is started for it.
    Object.assign(variables, workerHook?.getDisplayVariables?.(variables.DISPLAY || ''));
  } else if (process.env.TESTCAM_BROWSERS && needsBridge(options.args)) {
    // This also keeps testcam, which may find the process first, from warning of it.
    if (loadBridge().patchPlaywright(workerHook)) variables.TESTCAM_BRIDGED = '1';
  }
  return variables;
}

/**
 * Applies `prepareVariables` to the environment in `options`.
 * @param {SpawnOptions} options
 * @param {WorkerHook | undefined} workerHook
 * @param {import('./types').RemoveHooks} removeHooks
 */
function prepareSpawn(options, workerHook, removeHooks) {
  const variables = prepareVariables(options, parseVariables(options), workerHook, removeHooks);
  options.envPairs = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
}

/**
 * Tells testcam that a worker thread started `child`, whose ancestry names only the process.
 * @param {import('child_process').ChildProcess} child
 */
function reportThreadChild(child) {
  if (require('worker_threads').isMainThread || !child.pid) return;
  const { getWorkerId, sendRequest } = require('./channel.cjs');
  if ('TESTCAM_LANE' in process.env)
    sendRequest({ op: 'child', pid: child.pid, lane: getWorkerId() });
}

/**
 * Connects `child` to testcam, if it is a browser with a DevTools pipe or a bridged one.
 * @param {import('child_process').ChildProcess} child
 * @param {SpawnOptions} options
 * @param {WorkerHook | undefined} workerHook
 */
function connectBrowser(child, options, workerHook) {
  const socketPath = process.env.TESTCAM_BROWSERS;
  const isBridged = options.envPairs.includes('TESTCAM_BRIDGED=1');
  const hasPipe = options.args.includes('--remote-debugging-pipe');
  if (!socketPath || !child.pid || !(isBridged || hasPipe)) return;
  workerHook?.registerBrowser?.(child.pid);
  const { getWorkerId, sendRequest } = require('./channel.cjs');
  const response = sendRequest({ op: 'relay', pid: child.pid });
  // Only a thread itself knows that a browser is its own, and not another thread's.
  const threadWorkerId = require('worker_threads').isMainThread ? '' : getWorkerId();
  const description = {
    arguments: options.args,
    lane: threadWorkerId || response?.lane,
    display: parseVariables(options).DISPLAY || '',
  };
  if (isBridged) loadBridge().serveBrowser(child, socketPath, description);
  else require('./relay.cjs').relayPipe(child, socketPath, description);
}

module.exports = { connectBrowser, prepareSpawn, prepareVariables, reportThreadChild };
