// The threads of one instance of the wasm.

import { Instance } from './instance.ts';
import type { StartWorker, ThreadStart } from './messages.ts';

/** One thread for each core, but few gain from more than this. */
const DEFAULT_LIMIT = 8;
/** As in src/kernels/threads.rs. */
const MAX_THREADS = 32;

/** What a new thread does. It never returns, and sleeps while there is no work. */
export async function serve({ compiled, memory, number }: ThreadStart, onReady: () => void): Promise<void> {
  const { bindings } = await Instance.of(compiled, memory);
  onReady();
  try {
    bindings.serve(number);
  } finally {
    bindings.abandon();
  }
}

export interface Threads {
  cores: number;
  startWorker: StartWorker;
}

export class Pool {
  readonly #start: Omit<ThreadStart, 'number'>;
  readonly #startWorker: StartWorker;
  readonly #cores: number;
  /** Each tells whether it has started. */
  readonly #threads: Promise<boolean>[] = [];
  readonly #stops: (() => void)[] = [];

  constructor(start: Omit<ThreadStart, 'number'>, { cores, startWorker }: Threads) {
    this.#start = start;
    this.#startWorker = startWorker;
    this.#cores = cores;
  }

  /** Starts threads until there are so many, counting the caller's. Gives how many of those work. */
  async grow(wanted = Math.min(this.#cores, DEFAULT_LIMIT)): Promise<number> {
    const helpers = Math.min(wanted, MAX_THREADS) - 1;
    while (this.#threads.length < helpers) this.#threads.push(this.#spawn(this.#threads.length + 1));
    return 1 + (await Promise.all(this.#threads.slice(0, helpers))).filter(Boolean).length;
  }

  stop(): void {
    for (const stop of this.#stops) stop();
  }

  #spawn(number: number): Promise<boolean> {
    const ready = new Promise((resolve, reject) => {
      const worker = this.#startWorker(resolve, reject);
      this.#stops.push(worker.stop, reject);
      worker.post({ method: 'serve', start: { ...this.#start, number } });
    });
    // A content security policy may forbid it, and fewer threads do the same work.
    return ready.then(Boolean, () => false);
  }
}
