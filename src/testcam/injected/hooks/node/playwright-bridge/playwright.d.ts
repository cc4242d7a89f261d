// The private objects of Playwright's server that the bridge uses. private-api.cjs checks them.
import type { ChildProcess } from 'child_process';
import type { EventEmitter } from 'events';

export interface Size {
  width: number;
  height: number;
}

/** Sends a DevTools event of one page to testcam. */
export type EmitEvent = (method: string, params?: object) => void;

export interface Server {
  Page: { prototype: Page };
  nullProgress: unknown;
}

export interface Page extends EventEmitter {
  browserContext: BrowserContext;
  instrumentation: {
    addListener(listener: object, context: BrowserContext | null): void;
    removeListener(listener: object): void;
  };
  screencast: Screencast;
  delegate: {
    takeScreenshot(
      progress: unknown,
      format: 'jpeg',
      documentRect: undefined,
      viewportRect: Size & { x: number; y: number },
      quality: number,
      fitsViewport: boolean,
      scale: 'css',
    ): Promise<Buffer>;
  };
  isStorageStatePage: boolean;
  reportAsNew(...parameters: unknown[]): unknown;
  waitForInitializedOrError(): Promise<Page | Error>;
  isClosed(): boolean;
  mainFrame(): Frame;
  frames(): Frame[];
  emulatedSize(): { viewport: Size } | undefined;
}

export interface BrowserContext extends EventEmitter {
  _browser: { options: { browserProcess: { process?: ChildProcess } } };
  tracing: object;
  dialogManager: { hasOpenDialogsForPage(page: Page): boolean };
}

export interface Frame extends EventEmitter {
  _page: Page;
  url(): string;
  parentFrame(): Frame | null;
  context(world: 'utility'): Promise<ExecutionContext>;
  frameElement(progress: unknown): Promise<ElementHandle>;
}

export interface NavigationEvent {
  url: string;
  newDocument?: object;
  error?: Error;
}

export interface ExecutionContext {
  rawEvaluateJSON(expression: string): Promise<unknown>;
  evaluateExpression<Result>(expression: string, options: object): Promise<Result>;
  adoptIfNeeded(handle: ElementHandle): Promise<ElementHandle> | null;
}

export interface ElementHandle {
  evaluate<Result>(callback: (element: HTMLElement) => Result): Promise<Result>;
}

export interface ScreencastFrame {
  buffer: Buffer;
  frameSwapWallTime: number;
}

export interface ScreencastClient {
  size: Size | undefined;
  quality: number;
  onFrame(frame: ScreencastFrame): Promise<void> | undefined;
  dispose(): void;
}

export interface Screencast {
  addClient(client: ScreencastClient, ...rest: unknown[]): unknown;
  removeClient(client: ScreencastClient): void;
}

export interface CallMetadata {
  type: string;
  method: string;
}

/** An argument of `onBeforeCall`: by version, the SdkObject, its progress or its metadata. */
export interface CallArgument extends Partial<CallMetadata> {
  attribution?: { page?: Page };
  metadata?: CallMetadata;
}

export interface JsHandle {
  rawValue(): unknown;
  preview(): string;
}

export interface ConsoleMessage {
  page(): Page | null;
  type(): string;
  text(): string;
  args(): JsHandle[];
}

export interface Request {
  frame(): Frame | null;
  url(): string;
  failure(): { errorText: string } | null;
}

export interface Response {
  status(): number;
  request(): Request;
}

export interface Dialog {
  page(): Page;
  type(): string;
  message(): string;
}
