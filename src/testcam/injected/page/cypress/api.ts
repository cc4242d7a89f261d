// The parts of Cypress's browser API that the listener reads.

export interface CypressGlobal {
  spec: { relative: string };
  on(eventName: string, listener: (...args: never[]) => void): void;
}

export interface MochaTest {
  state?: string;
  titlePath(): string[];
}

interface SourceLocation {
  absoluteFile?: string;
  line?: number;
}

export interface TestAttributes {
  id: string;
  currentRetry?: number;
  state?: string;
  err?: { name?: string; message?: string; codeFrame?: SourceLocation };
  invocationDetails?: SourceLocation;
}

/** An entry of the command log. */
export interface LogAttributes {
  name: string;
  instrument: string;
  type?: string;
  chainerId?: string;
  message?: string;
  state?: string;
  /** True for an entry that is not a command, such as a request. */
  event?: boolean;
  hidden?: boolean;
}

declare global {
  var Cypress: CypressGlobal | undefined;
}
