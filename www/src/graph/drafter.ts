import { gather, partsOf, type Question, type Reply } from './messages.ts';
import type { Graph, Item } from './tree.ts';

/** The worker that lays out one graph. Cancelling ends it, and the next question starts another. */
export class Drafter {
  #worker?: Worker;
  #items: Item[] = [];

  constructor(
    readonly graph: Graph,
    readonly outputNames: string[] | undefined,
  ) {}

  /** The question before must be answered or cancelled. */
  async ask(question: Question, signal: AbortSignal): Promise<Reply & { items: Item[] }> {
    const request = this.#worker ? question : { ...question, ...this.graph, outputNames: this.outputNames };
    this.#worker ??= new Worker(new URL('./layout.worker.ts', import.meta.url), { type: 'module' });
    const worker = this.#worker;
    const answered = new AbortController();
    try {
      const reply = await new Promise<Reply>((resolve, reject) => {
        const fail = (error: unknown) => {
          this.close();
          reject(error);
        };
        signal.addEventListener('abort', () => fail(signal.reason), { signal: answered.signal });
        worker.onmessage = gather(resolve);
        worker.onerror = (event) => {
          event.preventDefault();
          fail(new Error(event.message ?? 'The layout worker did not load. Reload the page.'));
        };
        send(worker, request, answered.signal).catch(fail);
      });
      this.#items = reply.items ?? this.#items;
      return { ...reply, items: this.#items };
    } finally {
      answered.abort();
    }
  }

  close(): void {
    this.#worker?.terminate();
    this.#worker = undefined;
  }
}

async function send(worker: Worker, request: object, signal: AbortSignal): Promise<void> {
  for (const part of partsOf(request)) {
    if (signal.aborted) return;
    worker.postMessage(part);
    if ('field' in part) await new Promise((resume) => setTimeout(resume));
  }
}
