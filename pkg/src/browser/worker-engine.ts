import type { Answer, Engine, Request, Task } from '../engine/protocol.ts';
import { detectVariant } from '../engine/variant.ts';
import { invalid, LowtorchError, reasonOf } from '../error.ts';
import type { Call, Reply } from './messages.ts';

function workerFailure(reason: string): LowtorchError {
  const advice = "Serve lowtorch's files from the page's origin, and allow workers in its content security policy.";
  return new LowtorchError('INTERNAL', `lowtorch's worker failed: ${reason}. ${advice}`);
}

/** Runs jobs in a worker, which starts at the first call and is replaced if it dies. */
export class WorkerEngine implements Engine {
  readonly #pending = new Map<number, { resolve(request: Request): void; reject(error: LowtorchError): void }>();
  #worker?: Worker;

  start(id: number, task: Task): Promise<Request> {
    const transfer = task.kind === 'run' ? task.feeds.map(([, tensor]) => tensor.bytes.buffer) : [];
    return this.#call({ method: 'start', id, task }, transfer);
  }

  resume(id: number, answer: Answer | undefined): Promise<Request> {
    if (!(answer instanceof Uint8Array)) return this.#call({ method: 'resume', id, answer }, []);
    // Posting a view would copy all of the caller's buffer.
    const copy = answer.slice();
    return this.#call({ method: 'resume', id, answer: copy }, [copy.buffer]);
  }

  drop(id: number): void {
    this.#pending.delete(id);
    this.#worker?.postMessage({ method: 'drop', id } satisfies Call);
  }

  async #call(call: Call & { id: number }, transfer: ArrayBuffer[]): Promise<Request> {
    this.#worker ??= this.#spawn();
    try {
      this.#worker.postMessage(call, transfer);
    } catch (cause) {
      throw invalid(`the options must be plain data: ${reasonOf(cause)}.`, { cause });
    }
    return new Promise((resolve, reject) => this.#pending.set(call.id, { resolve, reject }));
  }

  #spawn(): Worker {
    let worker: Worker;
    try {
      // Bundlers find the worker by exactly this expression.
      worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
      worker.postMessage({ method: 'configure', variant: detectVariant() } satisfies Call);
    } catch (cause) {
      throw workerFailure(reasonOf(cause));
    }
    worker.onmessage = ({ data: reply }: MessageEvent<Reply>) => {
      const call = this.#pending.get(reply.id);
      this.#pending.delete(reply.id);
      if ('request' in reply) call?.resolve(reply.request);
      else call?.reject(new LowtorchError(reply.code, reply.message));
    };
    worker.onerror = (event) => {
      event.preventDefault();
      worker.terminate();
      this.#worker = undefined;
      for (const call of this.#pending.values()) call.reject(workerFailure(event.message ?? 'worker.js did not load'));
      this.#pending.clear();
    };
    return worker;
  }
}
