// The tests of URL sources. In Chromium, each server is another origin.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { convnet } from './fixtures.ts';
import { host, wideModel } from './host.ts';
import type * as urlCalls from './url-calls.ts';

type Calls = typeof urlCalls;
export type Call = <Name extends keyof Calls>(
  name: Name,
  ...args: Parameters<Calls[Name]>
) => Promise<Awaited<ReturnType<Calls[Name]>>>;

export function testUrls(call: Call): void {
  const wide = wideModel();
  const described = { weights: 48 };

  test('inspect reads a URL by a few ranges, with no preflight', async (t) => {
    const server = await host(t, wide);
    assert.deepEqual(await call('inspected', server.url, wide.length), { ...described, downloaded: false });
    t.diagnostic(`${server.requests.length} requests for ${server.bytes()} of ${wide.length} bytes`);
    assert.ok(server.requests.every(({ method, range }) => method !== 'OPTIONS' && range));
    assert.ok(server.requests.length <= 4);
    assert.ok(server.bytes() < wide.length / 20);
  });

  test('a shallow inspection reads only the two ends of the file', async (t) => {
    const server = await host(t, wide);
    assert.equal(await call('shallowNodes', server.url), 24);
    assert.ok(server.requests.length <= 3);
    assert.ok(server.bytes() < 400e3);
  });

  test('a blob: URL is a source', async (t) => {
    assert.equal(await call('sizeByBlobUrl', (await host(t, wide)).url), wide.length);
  });

  test('a file smaller than the first range is fetched once', async (t) => {
    const file = readFileSync(convnet);
    const server = await host(t, file);
    assert.ok((await call('inspected', server.url, file.length)).weights > 0);
    assert.equal(server.bytes(), file.length);
  });

  test('ranges work where HEAD is refused', async (t) => {
    const server = await host(t, wide, { refusesHead: true });
    assert.deepEqual(await call('inspected', server.url, wide.length), { ...described, downloaded: false });
  });

  test('a server that ignores ranges is asked once', async (t) => {
    const server = await host(t, wide, { ignoresRanges: true });
    assert.deepEqual(await call('inspected', server.url, wide.length), { ...described, downloaded: true });
    assert.equal(server.requests.length, 1);
  });

  test('a compressed file is downloaded whole', async (t) => {
    for (const ignoresRanges of [false, true]) {
      const server = await host(t, wide, { gzips: true, ignoresRanges });
      assert.deepEqual(await call('inspected', server.url, wide.length), { ...described, downloaded: true });
    }
  });

  test('a file that changes between requests is refused', async (t) => {
    const { url } = await host(t, wide, { changesAfter: 1 });
    assert.match(await call('failure', url), new RegExp(`^INVALID_INPUT: .*${url}: it changed on the server`));
  });

  test('convert makes one plain download, and reports it', async (t) => {
    const server = await host(t, wide);
    const seen = await call('progressOfConvert', server.url);
    assert.deepEqual(server.requests, [{ method: 'GET', range: undefined, bytes: wide.length }]);
    const download = seen.filter(({ stage, total }) => stage === 'reading' && total === wide.length);
    assert.ok(download.length > 2);
    assert.equal(download.at(-1)?.done, wide.length);
  });

  test('a stalled download ends by an abort, or by an error in onProgress', async (t) => {
    const { url } = await host(t, wide, { ignoresRanges: true, stallsAfter: 1e6 });
    assert.deepEqual(await call('interrupted', url), ['aborted', 'thrown']);
  });
}
