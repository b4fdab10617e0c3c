// Where the requests for a file go. A redirect is followed once, and the caller's secrets stay with the caller's origin.

import { describe, invalid } from '../error.ts';
import type { Fetch } from '../source.ts';
import { discard } from './responses.ts';

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
/** Stores answer a signed address that has expired with one of these. */
const REFUSALS = [400, 401, 403, 404, 410];
/** Browsers drop the first when a redirect leaves the origin, and the others hold no secret. */
const HARMLESS_HEADERS = /^(authorization|accept(-language)?|content-(language|type)|cache-control|pragma)$/;

/** Headers are a plain object, which a caller's `fetch` can spread. */
export type Init = Omit<RequestInit, 'headers'> & { headers: Record<string, string> };

export interface Client {
  /** The caller's, which may add a token to every request. */
  fetch: Fetch | undefined;
  /** A browser hides where a redirect leads until it has followed it. */
  isBrowser: boolean;
}

const originOf = (url: string) => new URL(url).origin;

export class Address {
  readonly url: string;
  readonly #client: Client;
  readonly #own: Init;
  /** Where the last request ended, and whether all its redirects stayed in the first origin. */
  #target?: { url: string; isHome: boolean };
  #following?: Promise<unknown>;

  constructor(source: URL | Request, client: Client) {
    this.#client = client;
    this.url = 'url' in source ? source.url : source.href;
    this.#own = { headers: {} };
    if (!('url' in source)) return;
    const { credentials, cache, mode, redirect, referrerPolicy } = source;
    const headers = Object.fromEntries([...source.headers].filter(([name]) => name !== 'range'));
    this.#own = { credentials, cache, mode, redirect, referrerPolicy, headers };
  }

  /** Whether a browser needs the server's leave to read the answer. */
  get isCrossOrigin(): boolean {
    return this.#client.isBrowser && /^http/.test(this.url) && originOf(this.url) !== globalThis.location?.origin;
  }

  async send(init: Init): Promise<Response> {
    while (this.#following) await this.#following;
    const target = this.#target;
    if (!target) return this.#followForAll(init);
    const sending = this.#fetch(target.url, target.isHome, init);
    // An address may be signed for GET alone, so a refused HEAD says nothing about it.
    if (init.method === 'HEAD') return sending;
    const isRedirected = target.url !== this.url;
    // A browser sees a refusal that lacks the headers of CORS as a failure of the network.
    const response = await (isRedirected ? sending.catch(() => undefined) : sending);
    const isStale =
      !response || REDIRECTS.includes(response.status) || (isRedirected && REFUSALS.includes(response.status));
    if (!isStale) return response;
    if (response) discard(response);
    init.signal?.throwIfAborted();
    if (this.#target === target) this.#target = undefined;
    return this.send(init);
  }

  /** Requests that come meanwhile wait to learn where this one ends. */
  #followForAll(init: Init): Promise<Response> {
    const following = this.#follow(init);
    const end = () => {
      this.#following = undefined;
    };
    this.#following = following.then(end, end);
    return following;
  }

  async #follow(init: Init): Promise<Response> {
    let url = this.url;
    let isHome = true;
    for (let count = 0; count <= MAX_REDIRECTS; count++) {
      const response = await this.#fetch(url, isHome, init);
      const location = REDIRECTS.includes(response.status) ? response.headers.get('location') : null;
      if (response.redirected) url = response.url;
      if (location !== null) url = new URL(location, url).href;
      isHome &&= url === this.url || originOf(url) === originOf(this.url);
      if (location === null) {
        if (response.ok) this.#target = { url, isHome };
        return response;
      }
      discard(response);
      if (!/^https?:/.test(url)) throw this.#refusal(`it redirects to ${describe(url)}, which is not HTTP`);
    }
    throw this.#refusal(`it redirects more than ${MAX_REDIRECTS} times`);
  }

  async #fetch(url: string, isHome: boolean, init: Init): Promise<Response> {
    const { fetch: own, isBrowser } = this.#client;
    const headers = { ...(isHome && this.#own.headers), ...init.headers };
    const hasSecrets = isHome && Object.keys(this.#own.headers).some((name) => !HARMLESS_HEADERS.test(name));
    const mayFollow = isBrowser && !hasSecrets ? 'follow' : 'manual';
    const redirect = this.#own.redirect === 'error' ? 'error' : mayFollow;
    const response = await ((isHome && own) || fetch)(url, { ...this.#own, ...init, headers, redirect });
    if (typeof response?.headers?.get !== 'function') {
      throw invalid(`the option fetch must give a Response, but gave ${describe(response)}.`);
    }
    if (response.type !== 'opaqueredirect') return response;
    const problem = "it redirects, and the browser would hand the request's headers to wherever it leads";
    throw this.#refusal(problem, 'Put a token in Authorization, or pass the final address.');
  }

  #refusal(problem: string, advice = 'Check the address.'): Error {
    return invalid(`could not fetch ${this.url.slice(0, 300)}: ${problem}. ${advice}`);
  }
}
