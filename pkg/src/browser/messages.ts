import type { Answer, Request, Task } from '../engine/protocol.ts';
import type { Variant } from '../engine/variant.ts';
import type { ErrorCode } from '../error.ts';

export type Call =
  | { method: 'configure'; variant: Variant }
  | { method: 'start'; id: number; task: Task }
  | { method: 'resume'; id: number; answer: Answer | undefined }
  | { method: 'drop'; id: number };

/** A job has one call in flight at most, so its id also names the reply. */
export type Reply = { id: number; request: Request } | { id: number; code: ErrorCode; message: string };
