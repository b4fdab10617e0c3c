// Drives a job. Files, streams and callbacks stay on the caller's thread, wherever the engine runs.

import type { Answer, Engine, Results, Task } from './engine/protocol.ts';
import type { File, Progress } from './generated/types.js';

export interface Driver {
  engine: Engine;
  read?(location: string | undefined, offset: number, length: number): Answer | Promise<Answer>;
  /** Copies the bytes before it returns. The job makes its next piece meanwhile. */
  write?(file: File, bytes: Uint8Array): Promise<void>;
  onProgress?(progress: Progress): void;
  signal?: AbortSignal;
}

let lastId = 0;

/** Jobs, sessions and tensors in the engine are numbered together. */
export const newId = () => ++lastId;

/** Settles as `work` does, or rejects with the signal's reason if that comes first. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.finally(() => signal.removeEventListener('abort', abort)).then(resolve, reject);
  });
}

export async function perform<T extends Task>(task: T, driver: Driver): Promise<Results[T['kind']]> {
  const { engine, signal } = driver;
  signal?.throwIfAborted();
  const id = newId();
  const session = 'feeds' in task ? task.session : undefined;
  engine.spare.makeRoom(session);
  try {
    let request = await abortable(engine.start(id, task), signal);
    while (request.kind !== 'done') {
      let answer: Answer | undefined;
      let written: Promise<void> | undefined;
      if (request.kind === 'read') {
        const reading = driver.read?.(request.location, request.offset, request.length);
        answer = await abortable(Promise.resolve(reading), signal);
      } else if (request.kind === 'progress') driver.onProgress?.(request.progress);
      else written = driver.write?.(request.file, request.bytes);
      const next = signal?.aborted ? Promise.reject(signal.reason) : engine.resume(id, answer);
      [request] = await abortable(Promise.all([next, written]), signal);
    }
    if (session !== undefined) engine.spare.note(session, id, request.spareBytes ?? 0);
    return request.value as Results[T['kind']];
  } catch (error) {
    engine.drop(id);
    throw error;
  }
}
