import { type ErrorCode, invalid, LowtorchError, reasonOf } from '../error.ts';
import type { Job, Session } from '../generated/plain/core.js';
import { type Compiled, Instance, lost } from './instance.ts';
import type { Answer, Engine, Request, SessionHandle, Task } from './protocol.ts';

/** A job, or the session that it made. It is empty while the wasm loads. */
interface Slot {
  instance?: Instance;
  job?: Job;
  session?: Session;
  /** Where the answer to the pending read goes. */
  reading?: { address: number; length: number };
}

async function readBlob(blob: Blob): Promise<Uint8Array> {
  try {
    return new Uint8Array(await blob.arrayBuffer());
  } catch (cause) {
    throw invalid(`could not read the file: ${reasonOf(cause)}. If it was changed or moved, open it again.`);
  }
}

/** Runs jobs on this thread. */
export class LocalEngine implements Engine {
  readonly #compile: () => Promise<Compiled>;
  readonly #nextTask: () => Promise<unknown>;
  readonly #slots = new Map<number, Slot>();
  #compiled?: Promise<Compiled>;
  #instance?: Instance;

  /** `nextTask` lets the event loop deliver timers and messages, which is how a cancellation gets in. */
  constructor(compile: () => Promise<Compiled>, nextTask: () => Promise<unknown>) {
    this.#compile = compile;
    this.#nextTask = nextTask;
  }

  async start(id: number, task: Task): Promise<Request> {
    this.#slots.set(id, {});
    const instance = await this.#healthyInstance();
    const slot = this.#slots.get(id);
    if (slot) Object.assign(slot, { instance, job: instance.enter(this.#starter(instance, task)) });
    return this.resume(id, undefined);
  }

  async resume(id: number, answer: Answer | undefined): Promise<Request> {
    const bytes = answer instanceof Blob ? await readBlob(answer) : answer;
    for (;;) {
      // Looked up after every wait, since the job may have been dropped meanwhile.
      const slot = this.#slots.get(id);
      if (!slot?.instance || !slot.job) throw lost();
      const { instance, job, reading } = slot;
      if (reading) {
        if (bytes?.length !== reading.length) throw invalid('the file changed while it was read. Open it again.');
        instance.view(reading.address, reading.length).set(bytes);
        slot.reading = undefined;
      }
      const step = instance.enter(() => job.step());
      switch (step.kind) {
        case 'pause':
          await this.#nextTask();
          break;
        case 'progress':
          return step;
        case 'read':
          slot.reading = step;
          return step;
        case 'write':
          return {
            kind: 'write',
            file: step.file,
            // Made when it is used, since another job may grow the memory before then.
            get bytes() {
              return instance.view(step.address, step.length);
            },
          };
        case 'done':
          this.drop(id);
          return { kind: 'done', value: this.#keepIfSession(id, instance, step.value) };
        case 'failed':
          throw new LowtorchError(step.code as ErrorCode, step.message);
      }
    }
  }

  drop(id: number): void {
    const { instance, job, session } = this.#slots.get(id) ?? {};
    this.#slots.delete(id);
    if (instance && !instance.crashed) instance.enter(() => (job ?? session)?.free());
  }

  async #healthyInstance(): Promise<Instance> {
    this.#compiled ??= this.#compile().catch((error) => {
      this.#compiled = undefined;
      throw error;
    });
    const compiled = await this.#compiled;
    if (!this.#instance || this.#instance.crashed) {
      // Nothing may keep the memory of a crashed instance alive.
      for (const [id, slot] of this.#slots) if (slot.instance) this.#slots.delete(id);
      this.#instance = new Instance(compiled);
    }
    return this.#instance;
  }

  #starter({ bindings }: Instance, task: Task): () => Job {
    switch (task.kind) {
      case 'convert':
        return () => bindings.convert(task.input, task.options);
      case 'inspect':
        return () => bindings.inspect(task.input);
      case 'operators':
        return () => bindings.operators();
      case 'load':
        return () => bindings.Session.create(task.input);
    }
    const session = this.#slots.get(task.session)?.session;
    if (!session) throw lost();
    return () => (task.kind === 'run' ? session.run(task.feeds) : session.exampleInputs());
  }

  #keepIfSession(id: number, instance: Instance, value: unknown): unknown {
    if (!(value instanceof instance.bindings.Session)) return value;
    this.#slots.set(id, { instance, session: value });
    return instance.enter(
      (): SessionHandle => ({ id, inputNames: value.inputNames(), outputNames: value.outputNames() }),
    );
  }
}
