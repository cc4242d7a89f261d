// Inspects a command that is about to start, to decide which hooks its environment may hold.
// The Python hooks apply the same rules to the test command and to what a Python process starts.
'use strict';
// Bound at load time, because suites mock the file system.
const { closeSync, existsSync, openSync, readSync, realpathSync, statSync } = require('fs');
const { basename, delimiter, dirname, isAbsolute, join } = require('path');
const { Logger } = require('./log.cjs');

const log = new Logger('command');
const PERMISSION_FLAG = /--(experimental-)?permission(?![\w-])/;
const SHELL_WORD = /[^\s"';&|()=]+/g;
const MAX_COMMAND_WORDS = 64;
const MAX_SCRIPT_WORDS = 512;
const MAX_SCRIPT_BYTES = 1 << 16;

/**
 * Returns the first `byteCount` bytes at `path`, or '' unless it is a readable regular file.
 * @param {string} path
 * @param {number} byteCount
 */
function readPrefix(path, byteCount) {
  let descriptor;
  try {
    if (!existsSync(path) || !statSync(path).isFile()) return '';
    descriptor = openSync(path, 'r');
    const buffer = Buffer.allocUnsafe(byteCount);
    return buffer.toString('latin1', 0, readSync(descriptor, buffer, 0, byteCount, 0));
  } catch (error) {
    log.logExpectedError('Could not read a file that a command names', error);
    return '';
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** @param {string} path */
function isPackagedElectron(path) {
  if (!existsSync(path)) return false;
  let program;
  try {
    program = realpathSync.native(path);
  } catch (error) {
    // For example /dev/stdout, when it is a pipe.
    log.logExpectedError('Could not resolve a path that a command names', error);
    return false;
  }
  const resources = join(dirname(program), 'resources');
  return (
    basename(program) !== 'electron' &&
    ['app', 'app.asar'].some((name) => existsSync(join(resources, name))) &&
    readPrefix(program, 4) === '\x7fELF'
  );
}

/** A command line, together with the `.sh` files that it names. */
class Command {
  #options;
  #variables;
  #line;
  #words;
  #scripts;

  /**
   * @param {import('./types').Program} options
   * @param {NodeJS.ProcessEnv} variables
   */
  constructor(options, variables) {
    this.#options = options;
    this.#variables = variables;
    this.#line = options.args.join(' ');
    this.#words = (this.#line.match(SHELL_WORD) || []).slice(0, MAX_COMMAND_WORDS);
    this.#scripts = this.#words
      .filter((word) => word.endsWith('.sh'))
      .map((word) => readPrefix(this.#resolvePath(word), MAX_SCRIPT_BYTES))
      .join(' ');
  }

  /** Under it, Node 20, and any Node that runs no script, cannot read even a preloaded file. */
  usesPermissionModel() {
    return PERMISSION_FLAG.test(`${this.#line} ${this.#scripts} ${this.#variables.NODE_OPTIONS}`);
  }

  containsNodeOptions() {
    return `${this.#line} ${this.#scripts}`.includes('NODE_OPTIONS');
  }

  /** A packaged Electron app, such as Cypress, prints an error if NODE_OPTIONS is set. */
  canStartPackagedElectron() {
    const { file } = this.#options;
    if (basename(file) === 'chromedriver') return true;
    const directories = file.includes('/') ? [] : (this.#variables.PATH || '').split(delimiter);
    const scriptWords = (this.#scripts.match(SHELL_WORD) || []).slice(0, MAX_SCRIPT_WORDS);
    return [file, ...directories.map((entry) => join(entry, file)), ...this.#words, ...scriptWords]
      .filter((word) => word.includes('/'))
      .some((word) => isPackagedElectron(this.#resolvePath(word)));
  }

  /** @param {string} path */
  #resolvePath(path) {
    return isAbsolute(path) ? path : join(this.#options.cwd || '.', path);
  }
}

module.exports = { Command };
