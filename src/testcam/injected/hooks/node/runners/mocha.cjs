// Loaded by Mocha itself, through MOCHA_OPTIONS.
'use strict';
const { realpathSync } = require('fs');
const { createRequire } = require('module');
const { checkPackageVersion } = require('../compatibility.cjs');
const { Logger } = require('../log.cjs');
// Loaded before the suite can mock `fs`, with which `require` reads.
require('../spawn.cjs');
const { observeRunners } = require('./mocha-runner.cjs');
const { registerWorker } = require('./worker.cjs');

function installHook() {
  const programPath = realpathSync(process.argv[1]);
  if (!checkPackageVersion('mocha', programPath, [10, 12])) return;
  const mocha = createRequire(programPath)('mocha');
  const isParallel = 'MOCHA_WORKER_ID' in process.env;
  // A worker's files may start a browser as they load.
  if (isParallel) registerWorker(isParallel);
  // The parallel runner overrides `run`, so in parallel mode only the workers report.
  observeRunners(mocha.default || mocha, () => registerWorker(isParallel));
}

// In a WebdriverIO worker, wdio.cjs observes Mocha.
if (!process.env.WDIO_WORKER_ID) new Logger('mocha').tryCall(installHook);
