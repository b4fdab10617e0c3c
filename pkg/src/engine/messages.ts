// What passes between the caller's thread and the worker.

import type { ErrorCode } from '../error.ts';
import type { Compiled } from './instance.ts';
import type { Answer, Request, Task } from './protocol.ts';
import type { Variant } from './variant.ts';

export interface ThreadStart {
  compiled: Compiled;
  memory: WebAssembly.Memory;
  number: number;
}

/** A worker's first message makes it the engine, or one of the engine's threads. */
export type Call =
  | { method: 'configure'; variant: Variant }
  | { method: 'serve'; start: ThreadStart }
  | { method: 'start'; id: number; task: Task }
  | { method: 'resume'; id: number; answer: Answer | undefined }
  | { method: 'drop'; id: number }
  | { method: 'dropHeld'; ids: number[] };

/** A job has one call in flight at most, so its id also names the reply. */
export type Reply =
  | { kind: 'request'; id: number; request: Request }
  | { kind: 'failure'; id: number; code: ErrorCode; message: string }
  /** Some items of the list at `path` in the result that follows. */
  | { kind: 'part'; id: number; path: [string, string]; items: unknown[] }
  /** The table of src/kernels/cancel.rs in the present instance, where memory can be shared. */
  | { kind: 'instance'; cancelledJobs: Uint32Array | undefined }
  /** From a thread. */
  | { kind: 'ready' };

/** A worker, as its starter sees it. */
export interface Link {
  post(call: Call, transfer?: ArrayBuffer[]): void;
  /** Whether it keeps a Node process alive. */
  setBusy(isBusy: boolean): void;
  stop(): void;
}

export type StartWorker = (onReply: (reply: Reply) => void, onFailure: (reason: string) => void) => Link;
