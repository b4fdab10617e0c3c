import { useComputed } from '../ui/work.ts';
import { arraysIn, copyOf } from './transfer.ts';
import type { Reply, Tasks } from './worker.ts';

type Request<Name extends keyof Tasks> = Parameters<Tasks[Name]>[0];
type Result<Name extends keyof Tasks> = Awaited<ReturnType<Tasks[Name]>>;

/** A cancelled task may take this long to end, so that typing does not cost the worker its parsed tokenizer. */
const GRACE_MS = 500;
const IDLE_MS = 60_000;

let worker: Worker | undefined;
let stopTimer: ReturnType<typeof setTimeout> | undefined;
let queue: Promise<unknown> = Promise.resolve();

function stop(): void {
  worker?.terminate();
  worker = undefined;
}

async function exchange(name: keyof Tasks, original: unknown, signal: AbortSignal): Promise<unknown> {
  signal.throwIfAborted();
  const request = await copyOf(original);
  signal.throwIfAborted();
  clearTimeout(stopTimer);
  worker ??= new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });
  const current = worker;
  const ended = new AbortController();
  try {
    const reply = await new Promise<Reply>((resolve, reject) => {
      const abandon = (reason: unknown) => {
        stop();
        reject(reason);
      };
      const abandonSoon = () => {
        stopTimer = setTimeout(abandon, GRACE_MS, signal.reason);
      };
      signal.addEventListener('abort', abandonSoon, { signal: ended.signal });
      current.onmessage = ({ data }) => resolve(data);
      current.onerror = () => abandon(new Error('A worker of the page failed. Reload the page and try again.'));
      current.postMessage(
        { name, request },
        arraysIn(request).map(({ buffer }) => buffer),
      );
    });
    signal.throwIfAborted();
    if ('error' in reply) throw new Error(reply.error);
    return reply.result;
  } finally {
    ended.abort();
    clearTimeout(stopTimer);
    stopTimer = setTimeout(stop, IDLE_MS);
  }
}

/** Runs a task in the one worker, after those that were asked for earlier. */
export function inBackground<Name extends keyof Tasks>(name: Name, request: Request<Name>, signal: AbortSignal) {
  const result = queue.then(() => exchange(name, request, signal));
  const forget = () => {};
  queue = result.then(forget, forget);
  return result as Promise<Result<Name>>;
}

/** Runs a task again whenever one of `causes` changes. */
export function useTask<Name extends keyof Tasks>(name: Name, request: Request<Name>, causes: unknown[]) {
  return useComputed(({ signal }) => inBackground(name, request, signal), causes);
}
