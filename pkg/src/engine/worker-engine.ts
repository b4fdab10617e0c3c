import { invalid, LowtorchError, reasonOf } from '../error.ts';
import type { Runtime } from './engine.ts';
import { packed } from './inboxes.ts';
import type { Signals } from './instance.ts';
import { Mailbox, type RunTask } from './mailbox.ts';
import type { Call, Link, Reply, StartWorker } from './messages.ts';
import { type Part, withParts } from './parts.ts';
import type { Answer, Engine, Request, Task } from './protocol.ts';
import { SpareMemory } from './spare-memory.ts';
import { detectVariant, type Locate } from './variant.ts';
import { fill, totalLength } from './windowed-reads.ts';

interface Pending {
  resolve(request: Request | Promise<Request>): void;
  reject(error: LowtorchError): void;
  parts: Part[];
}

/** Runs jobs in a worker, which starts at the first call and is replaced if it dies. */
export class WorkerEngine implements Engine {
  readonly spare = new SpareMemory((session, run) => {
    this.#inboxes.delete(session);
    this.#worker?.post({ method: 'trim', session, run });
  });
  readonly #startWorker: StartWorker;
  readonly #locate: Locate;
  readonly #nextTask: Runtime['nextTask'];
  readonly #advice: string;
  readonly #pending = new Map<number, Pending>();
  /** By the id of their session. */
  readonly #inboxes = new Map<number, Uint8Array[]>();
  /** A cache is many tensors, which are disposed of together, and so share a message. */
  readonly #unwanted: number[] = [];
  #worker?: Link;
  #signals?: Signals;
  #mailbox?: Mailbox;
  /** The first touch of a fresh buffer costs more than the copy into it. */
  #spent?: ArrayBuffer;
  #hasAnswered = false;
  /** Freeing a long graph keeps the worker as busy as a job does. */
  #unansweredDrops = 0;

  /** `advice` is for when the worker fails. */
  constructor(startWorker: StartWorker, locate: Locate, nextTask: Runtime['nextTask'], advice: string) {
    this.#nextTask = nextTask;
    this.#locate = locate;
    this.#startWorker = startWorker;
    this.#advice = advice;
  }

  /** Whether any worker has ever started. */
  get hasAnswered(): boolean {
    return this.#hasAnswered;
  }

  async start(id: number, task: Task): Promise<Request> {
    if (!('feeds' in task)) return this.#call({ method: 'start', id, task }, []);
    const inboxes = this.#inboxes.get(task.session) ?? [];
    this.#inboxes.delete(task.session);
    const feeds = packed(task.feeds, inboxes, task.areCopies ?? false);
    const transfer = feeds.flatMap(([, { bytes }]) => (bytes.length > 0 ? bytes.buffer : []));
    const posted = { ...task, feeds };
    const slot = posted.kind === 'run' ? this.#knock(id, posted) : undefined;
    const request = await this.#call({ method: 'start', id, task: posted, slot }, transfer);
    if (request.kind === 'done' && request.inboxes) this.#inboxes.set(task.session, request.inboxes);
    return request;
  }

  resume(id: number, answer: Answer | undefined): Promise<Request> {
    const pieces = answer instanceof Uint8Array ? [answer] : answer;
    if (!Array.isArray(pieces)) return this.#call({ method: 'resume', id, answer }, []);
    // Posting a view would copy all of the caller's buffer.
    const length = totalLength(pieces);
    const buffer = this.#spent && this.#spent.byteLength >= length ? this.#spent : new ArrayBuffer(length);
    this.#spent = undefined;
    const copy = fill(new Uint8Array(buffer, 0, length), pieces);
    return this.#call({ method: 'resume', id, answer: [copy] }, [buffer]);
  }

  drop(id: number): void {
    this.#inboxes.delete(id);
    this.spare.forget(id);
    // A worker inside a kernel hears no message.
    const table = this.#signals?.cancelledJobs;
    if (this.#take(id) && table) Atomics.store(table, id % table.length, id);
    if (this.#worker) this.#unansweredDrops++;
    this.#worker?.post({ method: 'drop', id });
  }

  dropHeld(id: number): void {
    if (this.#unwanted.push(id) > 1) return;
    queueMicrotask(() => {
      const ids = this.#unwanted.splice(0);
      this.#worker?.post({ method: 'dropHeld', ids });
    });
  }

  /** Lets a run in past the jobs that are under way. Gives its slot in the mailbox. */
  #knock(id: number, task: RunTask): number | undefined {
    if (this.#pending.size + this.#unansweredDrops === 0 || !this.#signals) return undefined;
    const slot = this.#mailbox?.leave(id, task);
    if (slot !== undefined) Atomics.store(this.#signals.runsAreWaiting, 0, 1);
    return slot;
  }

  async #call(call: Call & { id: number }, transfer: ArrayBuffer[]): Promise<Request> {
    this.#worker ??= this.#spawn();
    try {
      this.#worker.post(call, transfer);
    } catch (cause) {
      throw invalid(`the options must be plain data: ${reasonOf(cause)}.`, { cause });
    }
    this.#worker.setBusy(true);
    return new Promise((resolve, reject) => this.#pending.set(call.id, { resolve, reject, parts: [] }));
  }

  #take(id: number): Pending | undefined {
    const call = this.#pending.get(id);
    this.#pending.delete(id);
    this.#worker?.setBusy(this.#pending.size > 0);
    return call;
  }

  #receive(reply: Reply): void {
    this.#hasAnswered = true;
    if (reply.kind === 'instance') this.#changeInstance(reply.signals, new Mailbox(reply.mailbox));
    else if (reply.kind === 'dropped') this.#unansweredDrops--;
    else if (reply.kind === 'part') this.#pending.get(reply.id)?.parts.push(reply.part);
    else if (reply.kind === 'failure') this.#take(reply.id)?.reject(new LowtorchError(reply.code, reply.message));
    else if (reply.kind === 'request') {
      this.#spent = reply.spent;
      const call = this.#take(reply.id);
      call?.resolve(call.parts.length > 0 ? withParts(reply.request, call.parts, this.#nextTask) : reply.request);
    }
  }

  /** Views of the old instance would keep its memory alive. */
  #changeInstance(signals?: Signals, mailbox?: Mailbox): void {
    this.#signals = signals;
    this.#mailbox = mailbox;
    this.#inboxes.clear();
  }

  #failure(reason: string): LowtorchError {
    return new LowtorchError('INTERNAL', `lowtorch's worker failed: ${reason}. ${this.#advice}`);
  }

  #spawn(): Link {
    const fail = (reason: string) => {
      this.#worker?.stop();
      this.#worker = undefined;
      this.#unansweredDrops = 0;
      this.#changeInstance();
      for (const id of [...this.#pending.keys()]) this.#take(id)?.reject(this.#failure(reason));
    };
    const variant = detectVariant(this.#locate);
    try {
      const worker = this.#startWorker((reply) => this.#receive(reply), fail);
      worker.post({ method: 'configure', variant });
      return worker;
    } catch (cause) {
      throw this.#failure(reasonOf(cause));
    }
  }
}
