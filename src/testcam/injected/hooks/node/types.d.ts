export interface Program {
  file: string;
  args: string[];
  cwd?: string;
}

/** The options of Node's internal spawn, which the hooks may change before the process starts. */
export interface SpawnOptions extends Program {
  /** Each is NAME=value. */
  envPairs: string[];
}

/** What a runner's `installHook` returns if it has to take part when its process starts a browser. */
export interface WorkerHook {
  /** Called when the browser `pid` has started, before testcam is asked whose it is. */
  registerBrowser?(pid: number): void;
  /** Returns the variables for a child that would inherit `display`, if the worker has its own. */
  getDisplayVariables?(display: string): Record<string, string> | undefined;
  /** Returns the exports of the module at `path`, for a runner with its own module registry. */
  requireModule?(path: string): unknown;
}

export type RemoveHooks = (variables: NodeJS.ProcessEnv, names?: string[]) => void;

/** The first message to testcam about a browser. */
export interface BrowserDescription {
  arguments: string[];
  /** The id of the worker that owns the browser. */
  lane?: string | null;
  display: string;
}
