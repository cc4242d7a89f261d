import type { CypressEndEvent, CypressEvent, CypressStepEvent } from '../protocol';
import type { LogAttributes, MochaTest, TestAttributes } from './api';
import type { StepBuilder } from './steps';

/** How long the page gets to paint the state on which a command has just failed. */
const PAINT_DELAY_S = 0.3;
const MAX_MESSAGE_LENGTH = 20000;

const getEpochSeconds = () => Date.now() / 1000;

/** Reports one attempt of a test, from its start event, which the constructor sends, to its end. */
export class AttemptReporter {
  readonly #sendJson: (json: string) => void;
  readonly #steps: StepBuilder;
  readonly #test: MochaTest;
  readonly #id: string;
  readonly #identity: { title: string; attempt: number };
  #lastStep: CypressStepEvent | null = null;
  #failedStep: CypressStepEvent | null = null;
  #failureTime = Infinity;

  constructor(
    sendJson: (json: string) => void,
    steps: StepBuilder,
    specPath: string,
    attributes: TestAttributes,
    test: MochaTest,
  ) {
    this.#sendJson = sendJson;
    this.#steps = steps;
    this.#test = test;
    const attempt = (attributes.currentRetry ?? 0) + 1;
    // A visit to another origin reloads this page and restarts the test, which keeps this id.
    this.#id = `cypress/${specPath}/${attributes.id}/${attempt}`;
    this.#identity = {
      title: [specPath, ...test.titlePath()].filter(Boolean).join(' › '),
      attempt,
    };
    steps.resetSubject();
    this.#sendEvent({ event: 'start', ...this.#identity });
  }

  onLogAdded(log: LogAttributes): void {
    if (log.instrument !== 'command' || log.event || log.hidden) return;
    const commandStep = this.#steps.addCommand(log);
    // A query is reported as a step only if it fails.
    const step = commandStep ?? this.#steps.getQueryStep();
    this.#lastStep = step && { event: 'step', time: getEpochSeconds(), ...step };
    if (commandStep) this.#sendEvent(this.#lastStep!);
    this.onLogChanged(log);
  }

  onLogChanged(log: LogAttributes): void {
    if (log.state !== 'failed' || log.event || this.#failureTime < Infinity) return;
    this.#failureTime = getEpochSeconds() + PAINT_DELAY_S;
    this.#failedStep = this.#lastStep;
    this.#sendEvent({ event: 'fail' });
  }

  onCommandStart(): void {
    this.limitFailureTime();
    if (this.#test.state === 'failed') return;
    // The suite has handled the failed command, if there was one.
    this.#failureTime = Infinity;
    this.#failedStep = null;
  }

  /**
   * Moves a failed test's failure time to now, at the latest. Call it before clean-up commands and
   * before the page unloads, since the verdict comes only after both.
   */
  limitFailureTime(): void {
    if (this.#test.state !== 'failed') return;
    this.#failureTime = Math.min(this.#failureTime, getEpochSeconds());
  }

  reportEnd({ state, err: error, invocationDetails }: TestAttributes): void {
    const status = state === 'passed' || state === 'failed' ? state : 'skipped';
    const event: CypressEndEvent = { event: 'end', ...this.#identity, status };
    if (status === 'failed') {
      if (this.#failedStep) this.#sendEvent({ ...this.#failedStep, status });
      const location = error?.codeFrame ?? invocationDetails;
      const message = [error?.name, error?.message].filter(Boolean).join(': ');
      event.message = message.slice(0, MAX_MESSAGE_LENGTH);
      event.file = location?.absoluteFile;
      event.line = location?.line;
      event.failed_ago = Math.max(0, getEpochSeconds() - this.#failureTime);
    }
    this.#sendEvent(event);
  }

  #sendEvent(event: CypressEvent): void {
    this.#sendJson(JSON.stringify({ id: this.#id, time: getEpochSeconds(), ...event }));
  }
}
