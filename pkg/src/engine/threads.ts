// The threads of one instance of the wasm.

import { type Compiled, Instance } from './instance.ts';

/** One thread for each core, but few gain from more than this. */
const DEFAULT_LIMIT = 8;
/** As in src/kernels/threads.rs. */
const MAX_THREADS = 32;

export interface ThreadStart {
  compiled: Compiled;
  memory: WebAssembly.Memory;
  number: number;
}

export interface Thread {
  /** Rejects if the thread does not start. */
  ready: Promise<unknown>;
  stop(): void;
}

export interface Spawner {
  cores: number;
  spawn(start: ThreadStart): Thread;
}

/** What a new thread does. It never returns, and sleeps while there is no work. */
export function serve({ compiled, memory, number }: ThreadStart, onReady: () => void): void {
  const { bindings } = new Instance(compiled, memory);
  onReady();
  try {
    bindings.serve(number);
  } finally {
    bindings.abandon();
  }
}

export class Pool {
  readonly #spawn: ((number: number) => Thread) | undefined;
  readonly #usual: number;
  readonly #threads: Thread[] = [];

  /** There is no spawner where memory cannot be shared. */
  constructor(compiled: Compiled, memory: WebAssembly.Memory, spawner: Spawner | undefined) {
    this.#spawn = spawner && ((number) => spawner.spawn({ compiled, memory, number }));
    this.#usual = Math.min(spawner?.cores ?? 1, DEFAULT_LIMIT);
  }

  /** Starts threads until there are so many, counting the caller's. Gives how many of those work. */
  async grow(wanted = this.#usual): Promise<number> {
    const helpers = Math.min(wanted, MAX_THREADS) - 1;
    try {
      while (this.#spawn && this.#threads.length < helpers) this.#threads.push(this.#spawn(this.#threads.length + 1));
    } catch {
      // A content security policy may forbid them, and one thread does the same work.
    }
    const outcomes = await Promise.allSettled(this.#threads.slice(0, helpers).map(({ ready }) => ready));
    return 1 + outcomes.filter(({ status }) => status === 'fulfilled').length;
  }

  stop(): void {
    for (const thread of this.#threads.splice(0)) thread.stop();
  }
}
