import { type ErrorCode, LowtorchError } from '../error.ts';
import type { Job, Session } from '../generated/plain/core.js';
import type { Step } from '../generated/types.js';
import { feedWords } from './feed-words.ts';
import { type Compiled, compile, Instance, lost, type Signals } from './instance.ts';
import type { Answer, Engine, OpenFile, Reads, Request, SessionHandle, Task } from './protocol.ts';
import { SpareMemory } from './spare-memory.ts';
import { Pool, type Threads } from './threads.ts';
import type { Variant } from './variant.ts';
import { fill, partOf, totalLength } from './windowed-reads.ts';

/** Wasm memory never shrinks. An instance that has grown beyond this is let go as soon as nothing lives in it. */
const MAX_IDLE_BYTES = 2 ** 30;

/** A job pauses every 15 ms if it can. One that has gone on for this long is interrupted for the runs that wait. */
const PATIENCE_MILLISECONDS = 20;

const NO_IDS = new Uint32Array();

/** What differs between browsers and Node. */
export interface Runtime {
  load(url: URL): Promise<WebAssembly.Module>;
  /** Lets the event loop deliver messages, which is how a cancellation gets in. */
  nextTask(): Promise<unknown>;
  readsOf(file: Blob | OpenFile): Reads;
  /** Left out where the engine must make do with its own thread. */
  threads?: Threads;
}

/** What a worker does for a caller with which it shares memory. */
export interface Sharing {
  /** Without signals, the instance is gone. */
  announce(signals?: Signals): void;
  /** Starts the runs that wait, with `startAsGuest`. */
  admitGuests(): void;
}

type SessionTask = Extract<Task, { session: number }>;

/** A job, or the session that it made. It is empty while the wasm loads. */
interface Slot {
  instance?: Instance;
  job?: Job;
  session?: Session;
  /** Of a run: the slot of its session. */
  owner?: Slot;
  /** Of a session: the id of the job that it started last. */
  latestRun?: number;
  /** Of a session: whether a job or a trim is using it, so that it cannot have a guest. */
  isInUse?: boolean;
  /** How many threads the job or the session may use. */
  threads?: number;
  /** Of a session that is loading. Threads start meanwhile. */
  starting?: Promise<number>;
  /** Where the answer to the pending read goes. */
  reading?: Extract<Step, { kind: 'read' }>;
  /** The file that was read last, if the driver gave all of it. Its next reads need no driver. */
  file?: { location: string | undefined; reads: Reads };
  /** The last answer that came as a list, and where it starts. */
  window?: { location: string | undefined; offset: number; pieces: Uint8Array[] };
}

/** Runs jobs on this thread. */
export class LocalEngine implements Engine {
  readonly spare = new SpareMemory((session, run) => this.trim(session, run));
  readonly #variant: Variant;
  readonly #runtime: Runtime;
  readonly #sharing?: Sharing;
  readonly #slots = new Map<number, Slot>();
  /** The ids of the tensors that the present instance holds, or is about to. */
  readonly #held = new Set<number>();
  #compiled?: Compiled;
  #instantiating?: Promise<Instance>;
  #instance?: Instance;
  #pool?: Pool;
  #turnStart = 0;

  constructor(variant: Variant, runtime: Runtime, sharing?: Sharing) {
    this.#variant = variant;
    this.#runtime = runtime;
    this.#sharing = sharing;
  }

  async start(id: number, task: Task): Promise<Request> {
    if (!('session' in task)) return this.#startOnModel(id, task);
    this.#feed(id, task);
    return this.resume(id, undefined);
  }

  /** A run that was cancelled uses its session until it is dropped, and that message may still be on its way. */
  canStartAsGuest(task: SessionTask): boolean {
    return !this.#slots.get(task.session)?.isInUse;
  }

  /** For a run in the middle of another job, where no promise can settle. It gives one only if the run is long. */
  startAsGuest(id: number, task: SessionTask): Request | Promise<Request> {
    this.#feed(id, task);
    const slot = this.#slots.get(id) as Slot;
    this.#beginTurn();
    const step = this.#step(id, slot);
    if (step.kind === 'done' || step.kind === 'failed') return this.#end(id, slot, step);
    return this.#runtime.nextTask().then(() => this.resume(id, undefined));
  }

  /** It waits for nothing, so the feeds are in the wasm when it returns. */
  #feed(id: number, task: SessionTask): void {
    const owner = this.#slots.get(task.session);
    if (!owner?.instance || !owner.session) throw lost();
    const { instance, session, threads } = owner;
    if (task.kind !== 'example') owner.latestRun = id;
    owner.isInUse = true;
    let job: Job;
    if (task.kind === 'example') job = instance.enter(() => session.exampleInputs(task.sizes));
    else {
      const [words, apart] = feedWords(task.feeds, instance.dtypes);
      const ids = (task.kind === 'run' && task.ids) || [];
      for (const held of ids) if (held !== 0) this.#held.add(held);
      job = instance.enter(() => session[task.kind](words, apart, ids.length > 0 ? Uint32Array.from(ids) : NO_IDS));
    }
    this.#slots.set(id, { instance, job, threads, owner });
  }

  async #startOnModel(id: number, task: Exclude<Task, SessionTask>): Promise<Request> {
    if (task.kind === 'prepare') {
      await this.#healthyInstance();
      if (task.pool) this.#pool?.grow(task.pool.threads);
      return { kind: 'done', value: undefined };
    }
    this.#slots.set(id, {});
    const instance = await this.#healthyInstance();
    const slot = this.#slots.get(id);
    if (slot) Object.assign(slot, { instance, job: instance.enter(this.#starter(instance, task)) });
    if (slot && task.kind === 'load') {
      // The threads check and pack weights too, as soon as they are there.
      slot.starting = this.#pool?.grow(task.threads).then((threads) => Object.assign(slot, { threads }).threads);
    }
    return this.resume(id, undefined);
  }

  async resume(id: number, answer: Answer | undefined): Promise<Request> {
    let pieces: Uint8Array[] = [];
    const asking = this.#slots.get(id);
    if (answer instanceof Uint8Array) pieces = [answer];
    else if (Array.isArray(answer)) {
      const { location, offset = 0, length = 0 } = asking?.reading ?? {};
      if (asking) asking.window = { location, offset, pieces: answer };
      pieces = partOf(answer, 0, length);
    } else if (asking?.reading && answer) {
      asking.file = { location: asking.reading.location, reads: this.#runtime.readsOf(answer) };
      pieces = await asking.file.reads.read(asking.reading.offset, asking.reading.length);
    }
    this.#beginTurn();
    for (;;) {
      // Looked up after every wait, since the job may have been dropped meanwhile.
      const slot = this.#slots.get(id);
      if (!slot?.instance || !slot.job) throw lost();
      const { instance, reading, file, window } = slot;
      if (reading) fill(instance.view(reading.address, reading.length), pieces);
      slot.reading = undefined;
      const step = this.#step(id, slot);
      switch (step.kind) {
        case 'pause':
          await this.#runtime.nextTask();
          this.#beginTurn();
          break;
        case 'progress':
          return step;
        case 'read':
          slot.reading = step;
          if (window && window.location === step.location && window.offset <= step.offset) {
            pieces = partOf(window.pieces, step.offset - window.offset, step.length);
            if (totalLength(pieces) === step.length) break;
          }
          if (!file || file.location !== step.location || step.offset + step.length > file.reads.size) return step;
          pieces = await file.reads.read(step.offset, step.length);
          break;
        case 'write':
          return { kind: 'write', file: step.file, bytes: instance.view(step.address, step.length) };
        default:
          return this.#end(id, slot, step);
      }
    }
  }

  /** A read from a file need not let any message in, so the steps around it count as one turn. */
  #beginTurn(): void {
    if (this.#sharing) this.#turnStart = performance.now();
  }

  #step(id: number, { instance, job, threads = 1 }: Slot): Step {
    if (!instance || !job) throw lost();
    return instance.enter(() => job.step(id, threads));
  }

  /** Only a new session is waited for. */
  #end(id: number, slot: Slot, step: Extract<Step, { kind: 'done' | 'failed' }>): Request | Promise<Request> {
    const instance = slot.instance as Instance;
    const { job, owner } = slot;
    if (step.kind === 'failed') {
      const note = step.code === 'LIMIT' && /memory/.test(step.message) ? instance.memoryNote : '';
      throw new LowtorchError(step.code as ErrorCode, step.message + note);
    }
    instance.enter(() => job?.free());
    slot.job = undefined;
    if (step.value instanceof instance.bindings.Session) return this.#keep(id, slot, instance, step.value);
    const spareBytes = instance.enter(() => owner?.session?.spareBytes());
    this.drop(id);
    return { kind: 'done', value: step.value, inboxes: this.#sharedViews(instance, step.inboxes), spareBytes };
  }

  /** Frees what a session has kept of a run, unless it has started another since. */
  trim(id: number, run: number): void {
    const slot = this.#slots.get(id) ?? {};
    const { instance, session, latestRun, isInUse } = slot;
    if (latestRun !== run || instance?.crashed) return;
    slot.isInUse = true;
    instance?.enter(() => session?.trim());
    slot.isInUse = isInUse;
  }

  drop(id: number): void {
    const slot = this.#slots.get(id) ?? {};
    const { instance, job, session, owner } = slot;
    this.#slots.delete(id);
    if (session) this.spare.forget(id);
    // A run that is still under way must not reach a session that is freed.
    slot.session = undefined;
    if (instance && !instance.crashed) instance.enter(() => (job ?? session)?.free());
    if (owner) owner.isInUse = false;
    this.#retireIfIdle();
  }

  dropHeld(id: number): void {
    const instance = this.#instance;
    if (this.#held.delete(id) && instance && !instance.crashed) instance.enter(() => instance.bindings.dropHeld(id));
    this.#retireIfIdle();
  }

  #retireIfIdle(): void {
    const isIdle = this.#slots.size === 0 && this.#held.size === 0;
    const isOversized = isIdle && (this.#instance?.memory.buffer.byteLength ?? 0) > MAX_IDLE_BYTES;
    if (isOversized || this.#instance?.crashed) this.#retire();
  }

  async #healthyInstance(): Promise<Instance> {
    if (this.#instance && !this.#instance.crashed) return this.#instance;
    this.#instantiating ??= this.#instantiate().finally(() => {
      this.#instantiating = undefined;
    });
    return this.#instantiating;
  }

  async #instantiate(): Promise<Instance> {
    this.#compiled ??= await compile(this.#variant, this.#runtime.load);
    this.#retire();
    const instance = await Instance.of(this.#compiled);
    this.#instance = instance;
    const { threads } = this.#runtime;
    this.#pool = threads && new Pool({ compiled: this.#compiled, memory: instance.memory }, threads);
    this.#sharing?.announce(instance.signals((flag) => this.#admitIfOverdue(flag)));
    return instance;
  }

  /** A guest gets only one thread, so a run that can have its own turn soon waits for that. */
  #admitIfOverdue(flag: Uint32Array): void {
    const start = this.#turnStart;
    if (performance.now() - start < PATIENCE_MILLISECONDS) return;
    Atomics.store(flag, 0, 0);
    this.#sharing?.admitGuests();
    this.#turnStart = start;
  }

  /** Afterwards nothing keeps the instance's memory alive. */
  #retire(): void {
    for (const [id, slot] of this.#slots) if (slot.instance) this.#slots.delete(id);
    this.#held.clear();
    this.#pool?.stop();
    this.#instance = this.#pool = undefined;
    this.#sharing?.announce();
  }

  #starter({ bindings }: Instance, task: Exclude<Task, SessionTask | { kind: 'prepare' }>): () => Job {
    switch (task.kind) {
      case 'convert':
        return () => bindings.convert(task.input, task.options);
      case 'inspect':
        return () => bindings.inspect(task.input, task.options);
      case 'weights':
        return () => bindings.inspectWeights(task.input, task.selection);
      case 'operators':
        return () => bindings.operators();
      case 'held':
        return () => bindings.readHeld(task.id);
      case 'load':
        return () => bindings.Session.create(task.input, task.load);
    }
  }

  /** Only a worker that can have threads shares its memory with the caller. */
  #sharedViews(instance: Instance, places: [number, number][] | undefined): Uint8Array[] | undefined {
    return this.#sharing && places?.map(([address, length]) => instance.view(address, length));
  }

  async #keep(id: number, slot: Slot, instance: Instance, session: Session): Promise<Request> {
    Object.assign(slot, { session, file: undefined, window: undefined });
    const [inputs, outputs] = instance.enter(() => session.signature());
    slot.threads = (await slot.starting) ?? 1;
    return { kind: 'done', value: { id, inputs, outputs, threads: slot.threads } satisfies SessionHandle };
  }
}
