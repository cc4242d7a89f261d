// Puts the hooks back into an environment in which a script has replaced their variables.
'use strict';
const { delimiter, join } = require('path');
const { parseJson } = require('./json.cjs');

/** Holds `node`, which restores the hook in NODE_OPTIONS and runs the next `node` on PATH. */
const LAUNCHER_DIRECTORY = join(__dirname, 'bin');

/**
 * The text that loads a hook, by the name of its variable.
 * @type {Record<string, string | undefined>}
 */
const HOOK_VALUES = parseJson(process.env.TESTCAM_NODE_HOOKS || '{}');

/**
 * Puts the hook before the user's own flags in `variables[name]`, unless it is there already.
 * @param {NodeJS.ProcessEnv} variables
 * @param {'NODE_OPTIONS' | 'MOCHA_OPTIONS'} name
 */
function addHook(variables, name) {
  const hookValue = HOOK_VALUES[name];
  const value = variables[name] || '';
  if (hookValue && !value.includes(hookValue)) variables[name] = `${hookValue} ${value}`.trim();
}

/**
 * Puts the launcher first on the PATH in `variables`. That is the only way to reach a Node whose
 * NODE_OPTIONS is set by a shell. injected/node_launcher.py does the same for the command.
 * @param {NodeJS.ProcessEnv} variables
 */
function addLauncher(variables) {
  if (!variables.PATH || !HOOK_VALUES.NODE_OPTIONS) return;
  const others = variables.PATH.split(delimiter).filter((entry) => entry !== LAUNCHER_DIRECTORY);
  variables.PATH = [LAUNCHER_DIRECTORY, ...others].join(delimiter);
  variables.TESTCAM_NODE_OPTIONS = HOOK_VALUES.NODE_OPTIONS;
}

module.exports = { addHook, addLauncher };
