// What passes between the caller's thread and the worker.

import type { ErrorCode } from '../error.ts';
import type { Compiled, Signals } from './instance.ts';
import type { Part } from './parts.ts';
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
  /** `slot` is where the task also lies in the mailbox. */
  | { method: 'start'; id: number; task: Task; slot?: number }
  | { method: 'trim'; session: number; run: number }
  | { method: 'resume'; id: number; answer: Answer | undefined }
  | { method: 'drop'; id: number }
  | { method: 'dropHeld'; ids: number[] };

/** A job has one call in flight at most, so its id also names the reply. */
export type Reply =
  /** `spent` is the buffer of the last answer, which comes back with a read to carry the next. */
  | { kind: 'request'; id: number; request: Request; spent?: ArrayBuffer }
  | { kind: 'failure'; id: number; code: ErrorCode; message: string }
  /** It belongs to the result that follows. */
  | { kind: 'part'; id: number; part: Part }
  /** Answers each `drop`. */
  | { kind: 'dropped' }
  /** Only where memory can be shared. It has no signals while there is no instance. */
  | { kind: 'instance'; signals: Signals | undefined; mailbox: SharedArrayBuffer }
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
