// Checks that a runner or a driver is one that its hook can work with, and warns the user if not.
'use strict';
const { createRequire } = require('module');
const { writeMark } = require('./channel.cjs');
const { Logger } = require('./log.cjs');

const log = new Logger('compatibility');
const CONSEQUENCES = {
  runner:
    'so its chapters may be missing or incomplete. Use a version that the docs list, or give --junit.',
  browser:
    'so its headless Firefox or WebKit may not be recorded. Run it headed, or use an older Playwright.',
};

/**
 * Returns the version of the package `name`, as resolved from the file `importerPath`.
 * @param {string} name
 * @param {string} importerPath
 * @returns {string | undefined}
 */
function findVersion(name, importerPath) {
  const requireFromImporter = createRequire(importerPath);
  // Not every package exports its package.json, so absolute paths are tried too.
  const searchPaths = requireFromImporter.resolve.paths(name) || [];
  for (const specifier of [name, ...searchPaths.map((path) => `${path}/${name}`)]) {
    try {
      const { version } = requireFromImporter(`${specifier}/package.json`);
      if (version) return version;
    } catch (error) {
      log.write('DEBUG', `Could not read ${specifier}/package.json`, error);
    }
  }
  return undefined;
}

/**
 * Returns whether the major `version` of the runner `name` is in the inclusive range. Warns if not.
 * @param {string} name
 * @param {string | undefined} version
 * @param {readonly [number, number]} range
 */
function checkVersion(name, version, [minMajor, maxMajor]) {
  const major = parseInt(version || '', 10);
  if (major >= minMajor && major <= maxMajor) return true;
  if (!process.env.TESTCAM_IN_TEST) {
    writeMark({ event: 'unsupported', title: `${name} ${version || 'of an unknown version'}` });
  }
  return false;
}

/**
 * As `checkVersion`, for the package `name` as resolved from the file `importerPath`.
 * @param {string} name
 * @param {string} importerPath
 * @param {readonly [number, number]} range
 */
function checkPackageVersion(name, importerPath, range) {
  return checkVersion(name, findVersion(name, importerPath), range);
}

/** The private members of one package, which any release may rename. */
class PrivateApi {
  #packageName;
  #category;
  /** @type {Set<string>} */
  #reportedMembers = new Set();

  /**
   * @param {string} packageName
   * @param {keyof typeof CONSEQUENCES} category What is lost without a member.
   */
  constructor(packageName, category = 'runner') {
    this.#packageName = packageName;
    this.#category = category;
  }

  /**
   * Warns the user, once, that `member` is missing.
   * @param {string} member
   */
  reportMissing(member) {
    if (this.#reportedMembers.has(member)) return;
    this.#reportedMembers.add(member);
    const cause = `This version of ${this.#packageName} has no ${member}, which testcam uses`;
    log.write('WARNING', cause);
    writeMark({
      event: 'unsupported',
      title: this.#packageName,
      category: this.#category,
      message: `${cause}, ${CONSEQUENCES[this.#category]}`,
    });
  }

  /**
   * Returns whether `object` has every property in `names`, and reports each one that is missing.
   * @param {unknown} object
   * @param {string} objectName
   * @param {string[]} names
   */
  checkMembers(object, objectName, names) {
    // A proxy may supply a member for which `in` is false.
    const members = Object(object);
    const missingNames = names.filter((name) => !(name in members) && members[name] === undefined);
    for (const name of missingNames) this.reportMissing(`${objectName}.${name}`);
    return !missingNames.length;
  }
}

module.exports = { PrivateApi, checkPackageVersion, checkVersion };
