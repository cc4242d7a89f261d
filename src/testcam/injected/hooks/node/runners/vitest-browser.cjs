// Runs in the process that drives Playwright for Vitest's browser mode. Vitest runs its files in
// parallel, in the contexts of one browser. A browser has one recording, so each context is given a
// browser of its own.
'use strict';
const { sendRequest } = require('../channel.cjs');
const { Logger } = require('../log.cjs');
const { api, checkVitestVersion, createTaskListener } = require('./vitest-attempts.cjs');
const { observePageRunner } = require('./vitest-page.cjs');
const { observeTasks } = require('./vitest-tasks.cjs');

/**
 * @typedef {import('./vitest-tasks.cjs').TaskEvent} TaskEvent
 * @typedef {{ exposeFunction(name: string, callback: Function): Promise<unknown>, addInitScript(script: string): Promise<unknown> }} BrowserContext
 * @typedef {{ newContext(options: unknown): Promise<BrowserContext>, close(options: unknown): Promise<void> }} Browser
 * @typedef {{ browser: Browser, workerId: string }} LaunchedBrowser
 */

const log = new Logger('vitest-browser');
const BINDING_NAME = '__testcam_emit__';
/** Matches a stack frame in Vitest's Playwright provider, and captures its file. */
const PROVIDER_FRAME =
  /(?:\(|at (?:async )?)([^()\n]*\/@vitest\/browser(?:-playwright)?\/dist\/[^\n]*?\.js):\d/;

/** @type {{ workerId: string } | undefined} */
let currentLaunch;
/** @type {Promise<unknown>} */
let launchQueue = Promise.resolve();

/**
 * Launches one browser at a time, so that `registerBrowser` knows which launch a process belongs to.
 * @param {() => Promise<Browser>} launchBrowser
 * @returns {Promise<LaunchedBrowser>}
 */
function enqueueLaunch(launchBrowser) {
  const result = launchQueue.then(async () => {
    const launch = { workerId: '' };
    currentLaunch = launch;
    const browser = await launchBrowser().finally(() => (currentLaunch = undefined));
    return { browser, workerId: launch.workerId };
  });
  launchQueue = result.catch((error) => log.write('DEBUG', 'A browser did not launch', error));
  return result;
}

/** @param {number} pid */
function registerBrowser(pid) {
  if (!currentLaunch) return;
  currentLaunch.workerId = sendRequest({ op: 'join', pid })?.env?.TESTCAM_LANE || '';
}

/**
 * @param {BrowserContext} context
 * @param {string} workerId
 */
async function observeContext(context, workerId) {
  const onTaskEvent = createTaskListener(workerId);
  /** @type {Promise<unknown>} */
  let eventQueue = Promise.resolve();
  await context.exposeFunction(BINDING_NAME, async (/** @type {TaskEvent} */ event) => {
    eventQueue = eventQueue.then(() => onTaskEvent(event));
    await eventQueue;
  });
  await context.addInitScript(`(${observePageRunner})(${observeTasks}, '${BINDING_NAME}')`);
}

/**
 * Returns a browser whose second and later contexts each open in another browser.
 * @param {() => Promise<Browser>} launchBrowser
 */
async function launchForVitest(launchBrowser) {
  const firstLaunch = enqueueLaunch(launchBrowser);
  const { browser } = await firstLaunch;
  const { newContext, close } = browser;
  /** @type {Promise<LaunchedBrowser>[]} */
  const launches = [];
  browser.newContext = async (options) => {
    const launch = launches.length ? enqueueLaunch(launchBrowser) : firstLaunch;
    launches.push(launch);
    const owner = await launch;
    const context = await newContext.call(owner.browser, options);
    await log.tryCall(() => observeContext(context, owner.workerId));
    return context;
  };
  browser.close = async (options) => {
    for (const launch of launches.slice(1)) {
      await launch
        .then((other) => other.browser.close(options))
        .catch((error) => log.logExpectedError('A browser did not close', error));
    }
    return close.call(browser, options);
  };
  return browser;
}

/** The user's own set-up may launch browsers too. */
function isCalledByVitest() {
  const providerPath = PROVIDER_FRAME.exec(new Error().stack || '')?.[1];
  return providerPath !== undefined && checkVitestVersion(providerPath);
}

/**
 * @param {NodeJS.Module} playwrightModule
 * @returns {import('../types').WorkerHook | undefined}
 */
function installHook({ exports: playwright }) {
  const names = ['chromium', 'firefox', 'webkit'];
  if (!api.checkMembers(playwright, 'playwright', names)) return undefined;
  for (const browserType of names.map((name) => playwright[name])) {
    const { launch } = browserType;
    browserType.launch = (/** @type {unknown} */ options) => {
      const launchBrowser = () => launch.call(browserType, options);
      return log.tryCall(isCalledByVitest) ? launchForVitest(launchBrowser) : launchBrowser();
    };
  }
  return { registerBrowser };
}

module.exports = { installHook };
