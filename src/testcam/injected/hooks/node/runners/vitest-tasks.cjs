// Observes Vitest's tasks through the properties that its runner sets, because a reporter is
// notified too late. The code also runs in a page, as text, so it uses nothing outside itself.
'use strict';

/**
 * @typedef {{ message: string, cause?: unknown }} TaskError
 * @typedef {{ state: string, errors?: TaskError[], duration?: number, retryCount?: number }} TaskResult
 *
 * @typedef {object} Task A test, a suite (with `tasks`) or a file (with `filepath`).
 * @property {string} id
 * @property {string} name
 * @property {string} mode
 * @property {Task} file
 * @property {Task} [suite]
 * @property {Task[]} [tasks]
 * @property {string} [filepath]
 * @property {string} [projectName]
 * @property {boolean} [fails]
 * @property {{ line: number }} [location]
 * @property {TaskResult} [result]
 * @property {(() => unknown)[]} [onFinished] Awaited after the `afterEach` hooks, last entry first.
 *
 * @typedef {{ type: 'start', id: string, titleParts: (string | undefined)[], attempt: number, file?: string, line?: number, isSuite: boolean }
 *   | { type: 'fail', id: string, errors: unknown[] }
 *   | { type: 'end', id: string, status: 'passed' | 'failed' | 'skipped' }
 *   | { type: 'suiteHooksStart' }
 *   | { type: 'missingMember', member: string }
 *   | { type: 'hookError', stack: string }} TaskEvent
 */

/**
 * Calls `emitEvent` as the tasks in `files` start, fail and end.
 * @param {Task[]} files
 * @param {(event: TaskEvent) => unknown} emitEvent Must not throw. May return the promise of a capture.
 */
function observeTasks(files, emitEvent) {
  /**
   * @template {object} Owner
   * @template {keyof Owner} Key
   * @param {Owner} object
   * @param {Key} key
   * @param {(value: NonNullable<Owner[Key]>) => void} listener Called with each defined value.
   */
  function observeProperty(object, key, listener) {
    let value = object[key];
    Object.defineProperty(object, key, {
      configurable: true,
      enumerable: true,
      get: () => value,
      set(newValue) {
        value = newValue;
        try {
          if (newValue !== undefined && newValue !== null) listener(newValue);
        } catch (error) {
          emitEvent({ type: 'hookError', stack: String(Object(error).stack) });
        }
      },
    });
  }

  /** @type {(task: Task) => (string | undefined)[]} */
  function getTitleParts(task) {
    if (task.filepath) return [task.projectName, task.name];
    return [...getTitleParts(task.suite || task.file), task.name];
  }

  /** @type {(task: Task, attempt: number) => void} */
  function startAttempt(task, attempt) {
    emitEvent({
      type: 'start',
      id: task.id,
      titleParts: getTitleParts(task),
      attempt,
      file: task.file.filepath,
      line: task.location?.line,
      isSuite: Boolean(task.tasks),
    });
  }

  /** @param {TaskError} error */
  function unwrapError(error) {
    const isWrapper = /^(Failed to import|Matcher did not succeed)/.test(error?.message);
    return (isWrapper && error.cause) || error;
  }

  /** @type {(task: Task, status: 'passed' | 'failed' | 'skipped', errors?: TaskError[]) => void} */
  function endAttempt({ id }, status, errors = []) {
    if (status === 'failed') emitEvent({ type: 'fail', id, errors: errors.map(unwrapError) });
    emitEvent({ type: 'end', id, status });
  }

  /** @param {Task} task */
  function reportSkipped(task) {
    if (task.tasks) {
      task.tasks.forEach(reportSkipped);
      return;
    }
    startAttempt(task, 1);
    endAttempt(task, 'skipped');
  }

  /** @param {Task} test */
  function observeTest(test) {
    let attemptCount = 0;
    observeProperty(test, 'result', (result) => {
      if (result.state === 'skip' && attemptCount) endAttempt(test, 'skipped');
      if (result.state !== 'run') return;
      // The errors of earlier attempts stay in the list.
      let reportedErrorCount = 0;
      const getNewErrors = () => (result.errors || []).slice(reportedErrorCount);
      startAttempt(test, ++attemptCount);
      observeProperty(result, 'duration', () => {
        if (result.state === 'fail') endAttempt(test, 'failed', getNewErrors());
        else endAttempt(test, test.fails ? 'skipped' : 'passed');
      });
      observeProperty(result, 'state', (state) => {
        // A test that is expected to fail has failed as soon as its body passes.
        const hasFailed = test.fails ? state === 'pass' && !result.errors : state === 'fail';
        const capture = hasFailed && emitEvent({ type: 'fail', id: test.id, errors: [] });
        // During `afterEach`, the Playwright bridge delays calls to the browser.
        if (capture) (test.onFinished ||= []).push(() => capture);
      });
      if (test.fails) return;
      observeProperty(result, 'retryCount', (retryCount) => {
        if (!retryCount) return;
        endAttempt(test, 'failed', getNewErrors());
        reportedErrorCount = result.errors?.length || 0;
        startAttempt(test, ++attemptCount);
      });
    });
  }

  /** @param {Task} suite */
  function observeSuite(suite) {
    const tasks = suite.tasks || [];
    tasks.forEach((task) => (task.tasks ? observeSuite(task) : observeTest(task)));
    observeProperty(suite, 'result', (result) => {
      if (result.state === 'skip' && suite.filepath) reportSkipped(suite);
      if (result.state !== 'run') return;
      tasks.filter(({ mode }) => mode === 'skip' || mode === 'todo').forEach(reportSkipped);
      emitEvent({ type: 'suiteHooksStart' });
      // A suite has errors of its own only if one of its hooks has failed.
      observeProperty(result, 'errors', () => {
        startAttempt(suite, 1);
        emitEvent({ type: 'fail', id: suite.id, errors: [] });
        observeProperty(result, 'duration', () => endAttempt(suite, 'failed', result.errors));
      });
    });
  }

  for (const file of files) {
    const member = ['id', 'name', 'file', 'filepath', 'tasks'].find((name) => !(name in file));
    if (member) {
      emitEvent({ type: 'missingMember', member: `File.${member}` });
    } else if (file.result?.state === 'fail') {
      startAttempt(file, 1);
      endAttempt(file, 'failed', file.result.errors);
    } else {
      observeSuite(file);
    }
  }
}

module.exports = { observeTasks };
