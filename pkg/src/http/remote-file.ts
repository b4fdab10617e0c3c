import { invalid, reasonOf } from '../error.ts';
import type { Opening } from '../source.ts';

const MIN_PROGRESS_STEP = 2 ** 16;

/** The requests for one file. Their failures name it. */
export class RemoteFile {
  readonly name: string;
  readonly #url: string | URL;
  readonly #opening: Opening;
  readonly #requests = new AbortController();
  readonly #abort = () => this.#requests.abort();

  constructor(url: string | URL, opening: Opening) {
    this.name = String(url).slice(0, 300);
    this.#url = url;
    this.#opening = opening;
    opening.signal?.throwIfAborted();
    opening.signal?.addEventListener('abort', this.#abort);
  }

  get isWatched(): boolean {
    return this.#opening.onProgress !== undefined;
  }

  /** Ends what is still in flight. */
  close(): void {
    this.#opening.signal?.removeEventListener('abort', this.#abort);
    this.#abort();
  }

  /** `range` is `first-last` or `first-`. Other forms, and conditional headers, would need a CORS preflight. */
  request(range?: string, method = 'GET'): Promise<Response> {
    // Chromium's cache makes the requests for one URL wait for each other.
    const ranged: RequestInit = range ? { headers: { Range: `bytes=${range}` }, cache: 'no-store' } : {};
    return fetch(this.#url, { ...ranged, method, signal: this.#requests.signal }).catch((cause) => this.fail(cause));
  }

  check(response: Response): Response {
    if (response.ok) return response;
    return this.fail(new Error(`the server answered ${response.status} ${response.statusText}`.trim()));
  }

  fail(cause: unknown): never {
    this.#opening.signal?.throwIfAborted();
    const advice = 'Check the address and, in a browser, that the server allows this origin (CORS).';
    throw invalid(`could not fetch ${this.name}: ${reasonOf(cause)}. ${advice}`, { cause });
  }

  /** The body of an answer, with progress. */
  async *chunksOf(response: Response): AsyncGenerator<Uint8Array<ArrayBuffer>> {
    const body = response.body?.getReader();
    const declared = lengthOf(response) ?? 0;
    let [done, reported] = [0, 0];
    while (body) {
      const { value } = await body.read().catch((cause) => this.fail(cause));
      done += value?.length ?? 0;
      if (!value || done - reported >= Math.max(declared / 200, MIN_PROGRESS_STEP)) {
        reported = done;
        // The declared length may be missing, or be that of the compressed bytes.
        this.#opening.onProgress?.({ stage: 'reading', done, total: value ? Math.max(declared, done) : done });
      }
      if (!value) return;
      yield value;
    }
  }
}

export function lengthOf({ headers }: Response): number | undefined {
  const length = headers.get('content-length');
  return length && /^\d+$/.test(length) ? Number(length) : undefined;
}

export function discard(response: Response): void {
  response.body?.cancel().catch(() => {});
}
