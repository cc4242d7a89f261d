// Reports each Cucumber.js scenario and its steps, from the messages of the worker that runs it.
'use strict';
const { getMonotonicTime } = require('../channel.cjs');
const { PrivateApi, checkPackageVersion } = require('../compatibility.cjs');
const { Logger } = require('../log.cjs');
const { Attempt } = require('./attempt.cjs');
const { observeMethod, registerWorker } = require('./worker.cjs');

/**
 * @typedef {object} AstNode A feature, a scenario, a step or a row of examples.
 * @property {string} id
 * @property {string} name
 * @property {string} keyword
 * @property {{ line: number }} location
 * @property {{ tableBody: AstNode[] }[]} examples
 *
 * @typedef {{ stepMatchArguments?: { group: { start: number, value?: string } }[] }} StepMatch
 * @typedef {{ status: string, message?: string }} StepResult
 *
 * @typedef {object} Envelope
 * @property {{ attempt: number }} [testCaseStarted]
 * @property {{ testStepId: string }} [testStepStarted]
 * @property {{ testStepResult: StepResult }} [testStepFinished]
 * @property {object} [testCaseFinished]
 * @property {{ hookId: string }} [testRunHookStarted]
 * @property {{ result: StepResult }} [testRunHookFinished]
 *
 * @typedef {object} TestCaseRunner
 * @property {import('events').EventEmitter} eventBroadcaster
 * @property {{ feature: AstNode }} gherkinDocument
 * @property {{ uri: string, astNodeIds: string[], steps: { id: string, text: string, astNodeIds: string[] }[] }} pickle
 * @property {{ testSteps: { id: string, pickleStepId?: string, stepMatchArgumentsLists: StepMatch[] }[] }} testCase
 * @property {boolean} skip
 * @property {(...parameters: unknown[]) => Promise<unknown>} aroundTestStep
 *
 * @typedef {(definitions: unknown[], name: string) => Promise<void>} RunHooks
 *
 * @typedef {object} RunHookOwner
 * @property {import('events').EventEmitter} eventBroadcaster
 * @property {{ beforeTestRunHookDefinitions: { id: string }[] }} supportCodeLibrary
 */

const log = new Logger('cucumber');
const api = new PrivateApi('Cucumber.js');
const RUNNER_MEMBERS = [
  'aroundTestStep',
  'eventBroadcaster',
  'gherkinDocument',
  'pickle',
  'testCase',
  'skip',
];
const FAILED_STATUSES = ['FAILED', 'AMBIGUOUS', 'UNDEFINED'];
const QUOTED_TEXT = /".*"|(?<!\w)'.*'(?!\w)/gs;
/** @type {WeakMap<AstNode, Map<string, AstNode>>} */
const nodeIndexes = new WeakMap();

/**
 * @param {AstNode} node
 * @returns {AstNode[]} `node` and every object below it.
 */
function listNodes(node) {
  const children = Object.values(node).filter((value) => value && typeof value === 'object');
  return [node, ...children.flatMap((child) => listNodes(Object(child)))];
}

/**
 * @param {AstNode} feature
 * @param {string} id
 */
function findNode(feature, id) {
  const index =
    nodeIndexes.get(feature) || new Map(listNodes(feature).map((node) => [node.id, node]));
  nodeIndexes.set(feature, index);
  return index.get(id);
}

/**
 * Returns a step's `text` without its arguments, any of which may be text that the step types.
 * @param {string} text
 * @param {StepMatch[]} matches
 */
function redactArguments(text, matches) {
  // Without exactly one matching definition, any word may be an argument.
  if (matches.length !== 1) return '…';
  let redacted = text;
  for (const { group } of [...(matches[0].stepMatchArguments || [])].reverse()) {
    const { start, value } = group;
    if (value) redacted = `${redacted.slice(0, start)}…${redacted.slice(start + value.length)}`;
  }
  return redacted.replace(QUOTED_TEXT, '…');
}

/**
 * @param {TestCaseRunner} runner
 * @param {number} attempt
 */
function startScenario({ gherkinDocument: { feature }, pickle }, attempt) {
  const [scenario, row] = pickle.astNodeIds.map((id) => findNode(feature, id));
  // An outline is titled as it is written, with the row's number in place of its values.
  const rows = scenario?.examples.flatMap((table) => table.tableBody) || [];
  const rowTitle = row && `example ${rows.findIndex(({ id }) => id === row.id) + 1}`;
  const options = { attempt, file: pickle.uri, line: scenario?.location.line, canAwait: true };
  return new Attempt([feature.name, scenario?.name, rowTitle], options);
}

/**
 * Returns the title of the step `testStepId`, or undefined if it is a hook.
 * @param {TestCaseRunner} runner
 * @param {string} testStepId
 */
function formatStepTitle({ gherkinDocument: { feature }, pickle, testCase }, testStepId) {
  const testStep = testCase.testSteps.find(({ id }) => id === testStepId);
  const step = pickle.steps.find(({ id }) => id === testStep?.pickleStepId);
  if (!testStep || !step) return undefined;
  const keyword = findNode(feature, step.astNodeIds[0])?.keyword || '';
  return keyword + redactArguments(step.text, testStep.stepMatchArgumentsLists);
}

/**
 * Returns a listener that reports the attempts of the scenario that `runner` is about to run.
 * @param {TestCaseRunner} runner
 * @returns {(envelope: Envelope) => void}
 */
function createScenarioListener(runner) {
  /** @type {Attempt | undefined} */
  let attempt;
  let isSkipped = false;
  // The next step or hook must not start while a failure is being captured.
  const runStep = runner.aroundTestStep.bind(runner);
  runner.aroundTestStep = (...parameters) =>
    runStep(...parameters).then(async (result) => {
      await attempt?.pendingMarks;
      return result;
    });
  return ({ testCaseStarted, testStepStarted, testStepFinished, testCaseFinished }) => {
    if (testCaseStarted) {
      isSkipped = runner.skip;
      attempt = startScenario(runner, testCaseStarted.attempt + 1);
    }
    if (!attempt) return;
    if (testStepStarted && !isSkipped) {
      const title = formatStepTitle(runner, testStepStarted.testStepId);
      if (title) attempt.startStep(title);
    }
    // In a dry run, an undefined step fails nothing.
    if (testStepFinished && !runner.skip) {
      const { status, message } = testStepFinished.testStepResult;
      if (FAILED_STATUSES.includes(status)) attempt.fail(message || 'The step is undefined.');
      else if (status !== 'PASSED') isSkipped = true;
      attempt.endStep();
    }
    if (testCaseFinished) attempt.end(isSkipped && !attempt.hasErrors ? 'skipped' : undefined);
  };
}

/**
 * @param {object} prototype That of TestCaseRunner.
 * @param {boolean} isParallel
 */
function observeScenarios(prototype, isParallel) {
  if (!api.checkMembers(prototype, 'TestCaseRunner', ['run'])) return;
  if (isParallel) registerWorker(isParallel);
  /** @type {((envelope: Envelope) => void) | undefined} */
  let currentListener;
  const onEnvelope = log.guard((/** @type {Envelope} */ envelope) => currentListener?.(envelope));
  observeMethod(prototype, 'run', (/** @type {TestCaseRunner} */ runner) => {
    if (!registerWorker(isParallel)) return;
    if (!api.checkMembers(runner, 'TestCaseRunner', RUNNER_MEMBERS)) return;
    if (!currentListener) runner.eventBroadcaster.on('envelope', onEnvelope);
    currentListener = createScenarioListener(runner);
  });
}

/**
 * Reports a failed `BeforeAll` or `AfterAll` of `owner`. Only a failure registers the worker,
 * because the process that starts the workers may run these hooks too.
 * @param {RunHookOwner} owner
 * @param {boolean} isParallel
 */
function listenToRunHooks(owner, isParallel) {
  const isSupported =
    api.checkMembers(owner, 'Worker', ['eventBroadcaster', 'supportCodeLibrary']) &&
    api.checkMembers(owner.supportCodeLibrary, 'library', ['beforeTestRunHookDefinitions']);
  if (!isSupported) return;
  const beforeHooks = owner.supportCodeLibrary.beforeTestRunHookDefinitions;
  let title = '';
  let monotonic = 0;
  /** @param {Envelope} envelope */
  function onEnvelope({ testRunHookStarted: started, testRunHookFinished: finished }) {
    if (started) {
      title = beforeHooks.some(({ id }) => id === started.hookId) ? 'BeforeAll' : 'AfterAll';
      monotonic = getMonotonicTime();
    }
    if (finished?.result.status === 'FAILED' && registerWorker(isParallel)) {
      new Attempt([title], { monotonic }).fail(finished.result.message).end();
    }
  }
  owner.eventBroadcaster.on('envelope', log.guard(onEnvelope));
}

/**
 * Calls `listenToRunHooks` before the first run hook. It uses a getter, because a wrapper would be
 * in the stack of the hook's error.
 * @param {{ runTestRunHook?: unknown }} prototype
 * @param {boolean} isParallel
 */
function observeRunHooks(prototype, isParallel) {
  const { runTestRunHook } = prototype;
  // Versions that emit no messages for these hooks do not have the method.
  if (!runTestRunHook) {
    if (String(prototype.constructor).includes('testRunHookStarted')) {
      api.reportMissing('Worker.runTestRunHook');
    }
    return;
  }
  let isListening = false;
  Object.defineProperty(prototype, 'runTestRunHook', {
    configurable: true,
    get() {
      if (!isListening) log.tryCall(() => listenToRunHooks(this, isParallel));
      isListening = true;
      return runTestRunHook;
    },
  });
}

/**
 * Reports a failed `BeforeAll` or `AfterAll` in versions that emit no messages for these hooks.
 * @param {{ makeRunTestRunHooks(...parameters: unknown[]): RunHooks }} hookModule
 * @param {boolean} isParallel
 */
function observeRunHookFactory(hookModule, isParallel) {
  if (!api.checkMembers(hookModule, 'run_test_run_hooks', ['makeRunTestRunHooks'])) return;
  const { makeRunTestRunHooks } = hookModule;
  hookModule.makeRunTestRunHooks = (...parameters) => {
    const runHooks = makeRunTestRunHooks(...parameters);
    return (definitions, name) => {
      const monotonic = getMonotonicTime();
      const onError = log.guard((/** @type {Error} */ error) => {
        if (!registerWorker(isParallel)) return;
        const title = name.includes('BeforeAll') ? 'BeforeAll' : 'AfterAll';
        new Attempt([title], { monotonic }).fail(error.cause ?? error).end();
      });
      const result = runHooks(definitions, name);
      log.tryCall(() => void result.catch(onError));
      return result;
    };
  };
}

/** @param {NodeJS.Module} runtimeModule The one that runs a scenario, or one that runs the hooks around all. */
function installHook({ exports, filename }) {
  if (!checkPackageVersion('@cucumber/cucumber', filename, [10, 13])) return;
  const isParallel = 'CUCUMBER_WORKER_ID' in process.env;
  if (filename.endsWith('test_case_runner.js')) {
    if (!api.checkMembers(exports, 'test_case_runner', ['default'])) return;
    observeScenarios(exports.default.prototype, isParallel);
    return;
  }
  if (filename.endsWith('run_test_run_hooks.js')) {
    observeRunHookFactory(exports, isParallel);
    return;
  }
  const className = filename.endsWith('worker.js') ? 'Worker' : 'Executor';
  if (!api.checkMembers(exports, 'runtime', [className])) return;
  observeRunHooks(exports[className].prototype, isParallel);
}

module.exports = { installHook };
