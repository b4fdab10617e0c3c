import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import type { TestContext } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import { fixtures } from './fixtures.ts';

/** 24 linear layers of 1 MB each. Its example input gives 24 in every place. */
export const wideModel = () => gunzipSync(readFileSync(join(fixtures, 'api/wide.pt2.gz')));

/** The ways in which real servers differ. By default it has ranges, allows any origin, and exposes no header. */
export interface Habits {
  ignoresRanges?: boolean;
  /** Compresses the file whatever the request says, and cuts ranges from the result. */
  gzips?: boolean;
  refusesHead?: boolean;
  refusesOtherOrigins?: boolean;
  /** The file is replaced after this many requests. */
  changesAfter?: number;
  /** Sends only so many bytes of an answer, and then nothing. */
  stallsAfter?: number;
}

/** Serves one file on loopback for the length of a test, and notes each request. */
export async function host(t: TestContext, file: Uint8Array, habits: Habits = {}) {
  const content = habits.gzips ? gzipSync(file, { level: 0 }) : file;
  const requests: { method?: string; range?: string; bytes: number }[] = [];
  const server = createServer(({ method, headers }, response) => {
    const request = { method, range: headers.range, bytes: 0 };
    requests.push(request);
    if (!habits.refusesOtherOrigins) response.setHeader('Access-Control-Allow-Origin', '*');
    if (method === 'OPTIONS' || (method === 'HEAD' && habits.refusesHead)) return void response.writeHead(403).end();
    const day = requests.length > (habits.changesAfter ?? Infinity) ? 2 : 1;
    response.setHeader('Last-Modified', new Date(Date.UTC(2020, 0, day)).toUTCString());
    response.setHeader('Cache-Control', 'no-store');
    if (habits.gzips) response.setHeader('Content-Encoding', 'gzip');
    const [, first, last] = (!habits.ignoresRanges && /^bytes=(\d+)-(\d*)$/.exec(headers.range ?? '')) || [];
    const start = Number(first ?? 0);
    const body = content.subarray(start, last ? Number(last) + 1 : undefined);
    if (first) response.setHeader('Content-Range', `bytes ${start}-${start + body.length - 1}/${content.length}`);
    response.writeHead(first ? 206 : 200, { 'Content-Length': body.length });
    if (method === 'HEAD') return void response.end();
    request.bytes = body.length;
    if (habits.stallsAfter) response.write(body.subarray(0, habits.stallsAfter));
    else response.end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/model.pt2`,
    requests,
    /** In all answers, even those that the client broke off. */
    bytes: () => requests.reduce((sum, { bytes }) => sum + bytes, 0),
  };
}
