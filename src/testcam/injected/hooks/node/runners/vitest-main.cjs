// Runs in Vitest's main process, and reports the errors that fail a run but belong to no test. Only
// this process knows whether the configuration ignores them.
'use strict';
const { subscribe, unsubscribe } = require('diagnostics_channel');
// Not destructured, because Yarn's PnP patches these functions after this file has loaded.
const fs = require('fs');
const { dirname, join } = require('path');
const { pathToFileURL } = require('url');
const { Logger } = require('../log.cjs');
const { formatFileTitle, reportUntimedFailure } = require('./attempt.cjs');
const { api, checkVitestVersion } = require('./vitest-attempts.cjs');
const { observeMethod } = require('./worker.cjs');

/** @typedef {{ config: { dangerouslyIgnoreUnhandledErrors?: boolean } }} Vitest */

const log = new Logger('vitest-main');
/** One of these is published before any test runs, whatever the pool. */
const START_CHANNELS = ['child_process', 'worker_threads'];

/**
 * @param {Vitest} vitest
 * @param {unknown[]} errors
 */
function reportUnhandledErrors(vitest, errors) {
  if (vitest.config.dangerouslyIgnoreUnhandledErrors) return;
  for (const error of errors) {
    const { type = 'Unhandled Error', VITEST_TEST_PATH: file } = Object(error);
    reportUntimedFailure([formatFileTitle(file), type], error);
  }
}

/** Vitest does not export its class, so that is read from the chunk that defines it. */
async function observeVitest() {
  const programPath = fs.realpathSync(process.argv[1]);
  if (!programPath.endsWith('/vitest/vitest.mjs') || !checkVitestVersion(programPath)) return;
  const directory = join(dirname(programPath), 'dist', 'chunks');
  const fileName = fs.readdirSync(directory).find((name) => /^cli-api\..*\.js$/.test(name));
  const chunk = fileName ? await import(pathToFileURL(join(directory, fileName)).href) : {};
  const prototype = Object.values(chunk).find((value) => value?.name === 'Vitest')?.prototype;
  if (!api.checkMembers(prototype, 'Vitest', ['_checkUnhandledErrors'])) return;
  observeMethod(prototype, '_checkUnhandledErrors', reportUnhandledErrors);
}

function installHook() {
  const onStart = log.guard(() => {
    // The chunk sets this variable. An earlier import would change the order of Vitest's modules.
    if (!process.env.VITEST) return undefined;
    for (const name of START_CHANNELS) unsubscribe(name, onStart);
    return observeVitest();
  });
  for (const name of START_CHANNELS) subscribe(name, onStart);
}

module.exports = { installHook };
