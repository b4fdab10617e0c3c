import { type ErrorCode, invalid, LowtorchError } from '../error.ts';
import type { Job, Session, Step } from '../generated/plain/core.js';
import { BlobReads } from './blob-reads.ts';
import { type Compiled, Instance, lost } from './instance.ts';
import type { Answer, Engine, Request, SessionHandle, Task } from './protocol.ts';
import { Pool, type Spawner } from './threads.ts';

/** A job, or the session that it made. It is empty while the wasm loads. */
interface Slot {
  instance?: Instance;
  job?: Job;
  session?: Session;
  /** How many threads the job or the session may use. */
  threads?: number;
  /** Of a session that is loading. Threads start meanwhile. */
  starting?: Promise<number>;
  /** Where the answer to the pending read goes. */
  reading?: Extract<Step, { kind: 'read' }>;
  /** The file that was read last, if it is a Blob. Its next reads need no driver. */
  blob?: { location: string | undefined; reads: BlobReads };
}

function fill(target: Uint8Array, pieces: Uint8Array[]): void {
  const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
  if (length !== target.length) throw invalid('the file changed while it was read. Open it again.');
  let filled = 0;
  for (const piece of pieces) {
    target.set(piece, filled);
    filled += piece.length;
  }
}

/** Runs jobs on this thread. */
export class LocalEngine implements Engine {
  readonly #compile: () => Promise<Compiled>;
  readonly #nextTask: () => Promise<unknown>;
  readonly #spawner: Spawner | undefined;
  readonly #slots = new Map<number, Slot>();
  #compiled?: Promise<Compiled>;
  #instance?: Instance;
  #pool?: Pool;

  /** `nextTask` lets the event loop deliver timers and messages, which is how a cancellation gets in. */
  constructor(compile: () => Promise<Compiled>, nextTask: () => Promise<unknown>, spawner: Spawner | undefined) {
    this.#spawner = spawner;
    this.#compile = compile;
    this.#nextTask = nextTask;
  }

  async start(id: number, task: Task): Promise<Request> {
    if (task.kind === 'prepare') return this.#healthyInstance().then(() => ({ kind: 'done', value: undefined }));
    this.#slots.set(id, {});
    const instance = await this.#healthyInstance();
    const slot = this.#slots.get(id);
    if (slot) Object.assign(slot, { instance, job: instance.enter(this.#starter(instance, task)) });
    if (slot && task.kind === 'load') slot.starting = this.#pool?.grow(task.threads);
    if (slot && 'session' in task) slot.threads = this.#slots.get(task.session)?.threads;
    return this.resume(id, undefined);
  }

  async resume(id: number, answer: Answer | undefined): Promise<Request> {
    let pieces = answer instanceof Uint8Array ? [answer] : undefined;
    const asking = this.#slots.get(id);
    if (asking?.reading && answer instanceof Blob) {
      asking.blob = { location: asking.reading.location, reads: new BlobReads(answer) };
      pieces = await asking.blob.reads.read(asking.reading.offset, asking.reading.length);
    }
    for (;;) {
      // Looked up after every wait, since the job may have been dropped meanwhile.
      const slot = this.#slots.get(id);
      if (!slot?.instance || !slot.job) throw lost();
      const { instance, job, reading, blob } = slot;
      if (reading) fill(instance.view(reading.address, reading.length), pieces ?? []);
      slot.reading = undefined;
      const step = instance.enter(() => job.step(slot.threads ?? 1));
      switch (step.kind) {
        case 'pause':
          await this.#nextTask();
          break;
        case 'progress':
          return step;
        case 'read':
          slot.reading = step;
          if (!blob || blob.location !== step.location || step.offset + step.length > blob.reads.size) return step;
          pieces = await blob.reads.read(step.offset, step.length);
          break;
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
          return { kind: 'done', value: await this.#keepIfSession(id, slot, step.value) };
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
      this.#pool?.stop();
      this.#instance = new Instance(compiled);
      this.#pool = new Pool(compiled, this.#instance.memory, this.#spawner);
    }
    return this.#instance;
  }

  #starter({ bindings }: Instance, task: Exclude<Task, { kind: 'prepare' }>): () => Job {
    switch (task.kind) {
      case 'convert':
        return () => bindings.convert(task.input, task.options);
      case 'inspect':
        return () => bindings.inspect(task.input, task.options);
      case 'weights':
        return () => bindings.inspectWeights(task.input, task.selection);
      case 'operators':
        return () => bindings.operators();
      case 'load':
        return () => bindings.Session.create(task.input);
    }
    const session = this.#slots.get(task.session)?.session;
    if (!session) throw lost();
    return () => (task.kind === 'example' ? session.exampleInputs() : session[task.kind](task.feeds));
  }

  async #keepIfSession(id: number, { instance, starting }: Slot, value: unknown): Promise<unknown> {
    if (!instance || !(value instanceof instance.bindings.Session)) return value;
    const slot: Slot = { instance, session: value };
    this.#slots.set(id, slot);
    const [inputs, outputs] = instance.enter(() => value.signature());
    slot.threads = (await starting) ?? 1;
    return { id, inputs, outputs, threads: slot.threads } satisfies SessionHandle;
  }
}
