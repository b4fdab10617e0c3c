import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import type { TestContext } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import { fixtures } from './fixtures.ts';

/** 24 linear layers of 1 MB each. Its example input gives 24 in every place. */
export const wideModel = () => gunzipSync(readFileSync(join(fixtures, 'api/wide.pt2.gz')));

/** What goes wrong with one answer. */
export interface Mishap {
  status?: number;
  retryAfter?: string;
  /** The connection is closed after so many bytes of the body. */
  dropsAfter?: number;
  ignoresRange?: boolean;
}

/** The ways in which real servers differ. By default it has ranges, allows any origin, and exposes no header. */
export interface Habits {
  ignoresRanges?: boolean;
  /** Compresses the file whatever the request says, and cuts ranges from the result. */
  gzips?: boolean;
  refusesHead?: boolean;
  refusesOtherOrigins?: boolean;
  exposesHeaders?: boolean;
  /** Lets any origin send any header. */
  allowsPreflights?: boolean;
  /** No range is longer than this. */
  longestRange?: number;
  /** The file is replaced after this many requests. */
  changesAfter?: number;
  /** Sends only so many bytes of an answer, and then nothing. */
  stallsAfter?: number;
  /** Gets the number of each GET, from 0 on. */
  mishap?(index: number, request: IncomingMessage): Mishap | false | undefined;
}

async function listen(t: TestContext, listener: RequestListener): Promise<string> {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
}

const ANY_HEADER = { 'Access-Control-Allow-Origin': '*', 'Access-Control-Allow-Headers': 'authorization, *' };
const secretsOf = ({ headers }: IncomingMessage) => [headers.authorization ?? [], headers['x-token'] ?? []].flat();

/** Serves a file as model.pt2, or some by their names, on loopback for the length of a test. It notes each request. */
export async function host(t: TestContext, files: Uint8Array | Record<string, Uint8Array>, habits: Habits = {}) {
  const requests: { method?: string; range?: string; bytes: number }[] = [];
  const secrets: string[] = [];
  const times: number[] = [];
  const only = files instanceof Uint8Array && habits.gzips ? gzipSync(files, { level: 0 }) : files;
  const base = await listen(t, (incoming, response) => {
    const { method, headers, url = '' } = incoming;
    if (method === 'OPTIONS' && habits.allowsPreflights) return void response.writeHead(204, ANY_HEADER).end();
    const request = { method, range: headers.range, bytes: 0 };
    requests.push(request);
    secrets.push(...secretsOf(incoming));
    if (!habits.refusesOtherOrigins) response.setHeader('Access-Control-Allow-Origin', '*');
    if (habits.exposesHeaders) response.setHeader('Access-Control-Expose-Headers', '*');
    response.setHeader('Cache-Control', 'no-store');
    if (method === 'OPTIONS' || (method === 'HEAD' && habits.refusesHead)) return void response.writeHead(403).end();
    const index = method === 'GET' ? times.push(Date.now()) - 1 : undefined;
    const mishap = (index !== undefined && habits.mishap?.(index, incoming)) || {};
    if (mishap.retryAfter) response.setHeader('Retry-After', mishap.retryAfter);
    const content = only instanceof Uint8Array ? only : only[url.slice(1)];
    if (mishap.status || !content) return void response.writeHead(mishap.status ?? 404).end();

    const day = requests.length > (habits.changesAfter ?? Infinity) ? 2 : 1;
    response.setHeader('Last-Modified', new Date(Date.UTC(2020, 0, day)).toUTCString());
    if (habits.gzips) response.setHeader('Content-Encoding', 'gzip');
    const range = habits.ignoresRanges || mishap.ignoresRange ? '' : (headers.range ?? '');
    const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(range) ?? [];
    const start = Number(first ?? 0);
    if (first && start >= content.length) return void response.writeHead(416).end();
    const asked = content.subarray(start, last ? Number(last) + 1 : undefined);
    const body = first ? asked.subarray(0, habits.longestRange) : asked;
    if (first) response.setHeader('Content-Range', `bytes ${start}-${start + body.length - 1}/${content.length}`);
    response.writeHead(first ? 206 : 200, { 'Content-Length': body.length });
    if (method === 'HEAD') return void response.end();
    const sent = body.subarray(0, mishap.dropsAfter);
    request.bytes = sent.length;
    // A client throws away what it has not yet handed on when a connection breaks, so that comes a little later.
    if (sent.length < body.length) response.write(sent, () => setTimeout(() => response.destroy(), 200));
    else if (habits.stallsAfter) response.write(body.subarray(0, habits.stallsAfter));
    else response.end(body);
  });
  return {
    base,
    url: `${base}model.pt2`,
    requests,
    /** The tokens that it was sent. */
    secrets,
    /** When each GET came. */
    times,
    /** In all answers, even those that the client broke off. */
    bytes: () => requests.reduce((sum, { bytes }) => sum + bytes, 0),
  };
}

/** An origin that redirects each request with a token to `target`, signed with the number of the redirect. */
export async function redirector(t: TestContext, target: string) {
  const state = { url: '', redirects: 0 };
  state.url = await listen(t, (incoming, response) => {
    if (incoming.method === 'OPTIONS') return void response.writeHead(204, ANY_HEADER).end();
    const headers = { ...ANY_HEADER, 'Cache-Control': 'no-store' };
    if (secretsOf(incoming).length === 0) return void response.writeHead(401, headers).end();
    response.writeHead(302, { ...headers, Location: `${target}?signature=${++state.redirects}` }).end();
  });
  return state;
}
