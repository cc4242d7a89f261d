// Reports Cypress's tests and commands. It runs in the page's main world, since Cypress's events are
// there, and only listens.
// Never listen to `fail` or `uncaught:exception`: a listener there can change a test's verdict.
import type { CypressGlobal, LogAttributes, MochaTest, TestAttributes } from './api';
import { AttemptReporter } from './attempt';
import { StepBuilder } from './steps';

function reportCypressEvents(sendJson: (json: string) => void): void {
  const steps = new StepBuilder();
  let attempt: AttemptReporter | null = null;
  let knownInstance: CypressGlobal | undefined;

  function addListeners(cypress: CypressGlobal): void {
    function addListener(eventName: string, listener: (...args: never[]) => void): void {
      cypress.on(eventName, (...args) => {
        try {
          listener(...args);
        } catch {
          // An error here would fail the test.
        }
      });
    }
    const startAttempt = (attributes: TestAttributes, test: MochaTest) =>
      (attempt = new AttemptReporter(sendJson, steps, cypress.spec.relative, attributes, test));

    addListener('test:before:run', startAttempt);
    addListener('log:added', (log: LogAttributes) => attempt?.onLogAdded(log));
    addListener('log:changed', (log: LogAttributes) => attempt?.onLogChanged(log));
    addListener('command:start', () => attempt?.onCommandStart());
    addListener('window:before:unload', () => attempt?.limitFailureTime());
    addListener('test:after:run', (attributes: TestAttributes, test: MochaTest) => {
      (attempt ?? startAttempt(attributes, test)).reportEnd(attributes);
      attempt = null;
    });
  }

  // Each spec gets a new instance, just before its frame is added to the page.
  function detectNewInstance(): void {
    const cypress = window.Cypress;
    if (cypress === knownInstance || typeof cypress?.on !== 'function') return;
    knownInstance = cypress;
    addListeners(cypress);
  }
  new MutationObserver(detectNewInstance).observe(document, { childList: true, subtree: true });
  detectNewInstance();
}

const binding = window.testcamCypress;
delete window.testcamCypress;
if (binding && window === window.top) reportCypressEvents(binding);
