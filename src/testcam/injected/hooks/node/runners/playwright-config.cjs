// Adds testcam's reporter to Playwright Test's configuration when PW_TEST_REPORTER, which holds
// only one reporter, names the user's. Playwright then loads both itself.
'use strict';
const { join } = require('path');
const { PrivateApi } = require('../compatibility.cjs');
const { Logger } = require('../log.cjs');

/** @typedef {{ reporter: unknown[] }} FullConfig */

const log = new Logger('playwright-config');
const api = new PrivateApi('Playwright Test');

/** @param {FullConfig} config */
function addReporter(config) {
  if (!api.checkMembers(config, 'FullConfig', ['reporter'])) return;
  config.reporter = [...config.reporter, [join(__dirname, 'playwright-reporter.cjs')]];
}

/** @param {NodeJS.Module} configModule */
function installHook({ exports }) {
  if (!api.checkMembers(exports, 'common', ['FullConfigInternal'])) return;
  const { FullConfigInternal } = exports;
  if (!/\bthis\.config =/.test(String(FullConfigInternal))) {
    api.reportMissing('FullConfigInternal.config');
    return;
  }
  Object.defineProperty(FullConfigInternal.prototype, 'config', {
    configurable: true,
    /** @param {FullConfig | undefined} value */
    set(value) {
      // Older versions initialise the field with undefined first.
      if (!value) return;
      const descriptor = { value, configurable: true, enumerable: true, writable: true };
      Object.defineProperty(this, 'config', descriptor);
      log.tryCall(() => addReporter(value));
    },
  });
}

module.exports = { installHook };
