import { invalid, LowtorchError, reasonOf } from '../error.ts';
import { abortable } from '../job.ts';
import type { Opening } from '../source.ts';
import { Address } from './address.ts';
import { contentRangeOf, discard, retryAfterOf } from './responses.ts';
import { MAX_WAIT_MILLISECONDS, Retries } from './retries.ts';

/** Each of these may be over in a moment. */
const PASSING_STATUSES = [408, 429, 500, 502, 503, 504];
/** A server that has never answered is more likely missing, or closed to this origin, than busy. */
const RETRIES_BEFORE_AN_ANSWER = 2;

function adviceFor(response: Response): string {
  if ([401, 403].includes(response.status)) return 'If it needs a token, send one with a Request or the option fetch.';
  const asked = retryAfterOf(response) ?? 0;
  if (asked > MAX_WAIT_MILLISECONDS) return `It asks to try again in ${Math.ceil(asked / 60_000)} minutes.`;
  return PASSING_STATUSES.includes(response.status) ? 'Try again later.' : 'Check the address.';
}

export function refusal(name: string, response: Response): LowtorchError {
  discard(response);
  const status = `${response.status} ${response.statusText}`.trim();
  return invalid(`could not fetch ${name}: the server answered ${status}. ${adviceFor(response)}`);
}

/** The requests for one file. They are repeated where that may help, and their failures name the file. */
export class RemoteFile {
  readonly name: string;
  readonly #address: Address;
  readonly #requests = new AbortController();
  readonly #signals: AbortSignal[];
  readonly #abort = () => this.#requests.abort(this.#signals.find(({ aborted }) => aborted)?.reason);
  #hasAnswered = false;
  /** What tells one version of the file from the next, as far as the server shows it. */
  readonly #version: { tag?: string; size?: number } = {};

  constructor(source: URL | Request, { signal, fetch }: Opening, isBrowser: boolean) {
    this.#address = new Address(source, { fetch, isBrowser });
    this.name = this.#address.url.slice(0, 300);
    this.#signals = [signal, 'signal' in source ? source.signal : undefined].filter((own) => own !== undefined);
    for (const own of this.#signals) own.throwIfAborted();
    for (const own of this.#signals) own.addEventListener('abort', this.#abort);
  }

  /** Ends what is still in flight. */
  close(): void {
    for (const own of this.#signals) own.removeEventListener('abort', this.#abort);
    this.#abort();
  }

  newRetries(): Retries {
    return new Retries(this.#requests.signal);
  }

  /** One try. `range` is `first-last` or `first-`. Other forms, and conditional headers, would need a CORS preflight. */
  async send(range?: string, method = 'GET'): Promise<Response> {
    const { signal } = this.#requests;
    // Chromium's cache makes the requests for one URL wait for each other.
    const ranged = range && { headers: { Range: `bytes=${range}` }, cache: 'no-store' as const };
    // A caller's `fetch` may ignore the signal.
    const response = await abortable(this.#address.send({ headers: {}, ...ranged, method, signal }), signal);
    this.#hasAnswered = true;
    return response;
  }

  /** Gives an answer with bytes of this version of the file, or else a 416. */
  async request(range?: string, retries = this.newRetries()): Promise<Response> {
    for (;;) {
      const response = await this.send(range).catch((cause) => this.recover(cause, retries));
      if (!response) continue;
      if (response.ok) return this.#ofSameVersion(response);
      if (range && response.status === 416) return response;
      const error = refusal(this.name, response);
      const mayPass = PASSING_STATUSES.includes(response.status);
      if (!mayPass || !(await retries.wait({ asked: retryAfterOf(response) }))) throw error;
    }
  }

  /** Waits after a failure of the network, or throws if another try would not help. */
  async recover(cause: unknown, retries: Retries): Promise<undefined> {
    this.#requests.signal.throwIfAborted();
    if (cause instanceof LowtorchError) throw cause;
    const most = this.#hasAnswered ? undefined : RETRIES_BEFORE_AN_ANSWER;
    if (await retries.wait({ most })) return;
    const problem = this.#hasAnswered ? `the connection broke again and again (${reasonOf(cause)})` : reasonOf(cause);
    throw invalid(`could not fetch ${this.name}: ${problem}. ${this.#networkAdvice()}`, { cause });
  }

  changed(): LowtorchError {
    const advice = 'Try again, or download it and pass the file.';
    return invalid(`could not read ${this.name}: it changed on the server meanwhile. ${advice}`);
  }

  #networkAdvice(): string {
    if (globalThis.navigator?.onLine === false) return 'This device is offline. Connect it, and try again.';
    if (this.#hasAnswered) return 'Check the network, and try again.';
    if (!this.#address.isCrossOrigin) return 'Check the address and the network.';
    return 'Check the address and the network, and that the server allows this origin (CORS).';
  }

  #ofSameVersion(response: Response): Response {
    const { headers } = response;
    // Servers that compress on the way mark the tag as weak, or add the encoding to it.
    const tag = headers.get('etag')?.replace(/^W\/|-(gzip|br)(?="$)/g, '') ?? headers.get('last-modified') ?? undefined;
    const { size } = contentRangeOf(response);
    const known = this.#version;
    known.tag ??= tag;
    known.size ??= size;
    if ((tag ?? known.tag) === known.tag && (size ?? known.size) === known.size) return response;
    discard(response);
    throw this.changed();
  }
}
