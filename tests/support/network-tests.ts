// Servers that misbehave, tokens and redirects. In Chromium, each server is another origin.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { convnet } from './fixtures.ts';
import { host, redirector, wideModel } from './host.ts';
import { fields, graph, node, onnx, value, vector } from './onnx-file.ts';
import type { Call } from './url-tests.ts';

const LENGTH = 2 ** 15;

/** Adds up `count` weights, which lie in three files by turns. A shape of any rank makes its plan wait for a run. */
function modelInPieces(count: number, waitsForRun: boolean): Record<string, Uint8Array> {
  const indices = Array.from({ length: count }, (_, index) => index);
  const weight = (index: number) => {
    const place = { location: `part${index % 3}`, offset: String(4 * LENGTH * Math.floor(index / 3)) };
    const entries = Object.entries(place).map(([key, text]) => fields({ 13: fields({ 1: key, 2: text }) }));
    return Buffer.concat([vector(`w${index}`, LENGTH, { 14: 1 }), ...entries]);
  };
  const sums = indices.map((index) => node('Add', [`s${index}`, `w${index}`], `s${index + 1}`));
  const last = node(waitsForRun ? 'Reshape' : 'Identity', [`s${count}`, ...(waitsForRun ? ['shape'] : [])], 'y');
  const inputs = [value('s0', [LENGTH]), ...(waitsForRun ? [value('shape', ['rank'], 7)] : [])];
  const part = (first: number) =>
    Buffer.concat(
      indices
        .filter((index) => index % 3 === first)
        .map((index) => Buffer.from(new Float32Array(LENGTH).fill(index).buffer)),
    );
  const model = onnx(graph([...sums, last], inputs, ['y'], indices.map(weight)));
  return { 'model.onnx': model, part0: part(0), part1: part(1), part2: part(2) };
}

export function testNetworks(call: Call, { isBrowser = false } = {}): void {
  const wide = wideModel();
  const small = readFileSync(convnet);
  const named = (url: string, rest: string) => new RegExp(`^INVALID_INPUT: could not fetch ${url}: ${rest}`);

  test('a 429 and a 503 are waited out, for as long as the server asks', async (t) => {
    const mishaps = [{ status: 429, retryAfter: '1' }, { status: 503 }];
    const server = await host(t, wide, { exposesHeaders: true, mishap: (index) => mishaps[index] });
    assert.equal(await call('firstOutput', server.url), 24);
    assert.deepEqual([server.requests.length, server.bytes()], [3, wide.length]);
    assert.ok((server.times[1] as number) - (server.times[0] as number) >= 990);
  });

  test('retries are few, and a refusal that will not pass gets none', async (t) => {
    for (const [mishap, requests, rest] of [
      [{ status: 503 }, 5, '503 .*Try again later'],
      [{ status: 429, retryAfter: '3600' }, 1, '429 .*in 60 minutes'],
      [{ status: 404 }, 1, '404 .*Check the address\\.$'],
      [{ status: 403 }, 1, '403 .*token'],
    ] as const) {
      const server = await host(t, small, { exposesHeaders: true, mishap: () => mishap });
      const failure = await call('failure', server.url);
      assert.match(failure, named(server.url, `the server answered ${rest}`));
      assert.doesNotMatch(failure, /CORS/);
      assert.equal(server.requests.length, requests);
    }
  });

  test('an abort ends the wait for a retry', async (t) => {
    const server = await host(t, small, { exposesHeaders: true, mishap: () => ({ status: 503, retryAfter: '50' }) });
    assert.equal(await call('abortedAfter', server.url, 300), 'TimeoutError');
  });

  test('a download resumes where its connection dropped, however often it does', async (t) => {
    const server = await host(t, wide, { mishap: () => ({ dropsAfter: 4e6 }) });
    assert.equal(await call('firstOutput', server.url), 24);
    assert.equal(server.requests.length, 7);
    assert.ok(server.requests.slice(1).every(({ range }) => /^bytes=[1-9]\d*-$/.test(range ?? '')));
    assert.ok(server.bytes() < 1.1 * wide.length);
  });

  test('a download starts again where the server has no ranges, or compresses', async (t) => {
    for (const habits of [{ ignoresRanges: true }, { gzips: true, exposesHeaders: true }]) {
      const server = await host(t, wide, { ...habits, mishap: (index) => index === 0 && { dropsAfter: 3e6 } });
      assert.equal(await call('firstOutput', server.url), 24);
      assert.equal(server.requests.length, 2);
    }
  });

  test('a download that never gets further fails, and not for CORS', async (t) => {
    const server = await host(t, wide, { ignoresRanges: true, mishap: () => ({ dropsAfter: 1000 }) });
    assert.match(
      await call('failure', server.url),
      named(server.url, 'the connection broke.*network, and try again.$'),
    );
    assert.equal(server.requests.length, 5);
  });

  test('a download does not resume in a file that has changed', async (t) => {
    const server = await host(t, wide, { changesAfter: 1, mishap: (index) => index === 0 && { dropsAfter: 1e6 } });
    assert.match(await call('firstOutput', server.url).catch(String).then(String), /changed on the server/);
  });

  test('a range that is dropped, or is answered once with the whole file, is asked for again', async (t) => {
    for (const mishap of [{ dropsAfter: 1000 }, { ignoresRange: true }]) {
      const server = await host(t, wide, { exposesHeaders: true, mishap: (index) => index === 1 && mishap });
      assert.deepEqual(await call('inspected', server.url, wide.length), { weights: 48, downloaded: false });
      assert.ok(server.requests.length <= 5);
    }
  });

  test('a server that stops answering ranges is read by one download', async (t) => {
    const server = await host(t, wide, { exposesHeaders: true, mishap: (index) => ({ ignoresRange: index > 0 }) });
    assert.deepEqual(await call('inspected', server.url, wide.length), { weights: 48, downloaded: true });
    assert.equal(server.requests.length, 3);
  });

  test('ranges that are shorter than was asked are completed', async (t) => {
    for (const longestRange of [50_000, 2 ** 16, 1e6]) {
      const server = await host(t, wide, { exposesHeaders: true, longestRange });
      assert.deepEqual(await call('inspected', server.url, wide.length), { weights: 48, downloaded: false });
      assert.ok(server.bytes() < wide.length / 20);
      // A browser cannot see here that they are shorter.
      const hiding = await host(t, wide, { longestRange });
      assert.deepEqual(await call('inspected', hiding.url, wide.length), { weights: 48, downloaded: isBrowser });
    }
  });

  for (const way of ['request', 'fetch'] as const) {
    test(`a redirect is followed once, and a token in a ${way} stays with its origin`, async (t) => {
      const store = await host(t, wide, { exposesHeaders: true, allowsPreflights: true });
      const hub = await redirector(t, store.url);
      assert.equal(await call('weightsWithToken', hub.url, way, 'authorization'), 24);
      assert.ok(store.requests.length > 5);
      assert.deepEqual([hub.redirects, store.secrets], [1, []]);
    });
  }

  test('a token in another header does not follow a redirect either', async (t) => {
    const store = await host(t, wide, { exposesHeaders: true, allowsPreflights: true });
    const hub = await redirector(t, store.url);
    const reading = call('weightsWithToken', hub.url, 'request', 'x-token');
    if (isBrowser) await assert.rejects(reading, /Put a token in Authorization/);
    else assert.equal(await reading, 24);
    assert.deepEqual(store.secrets, []);
  });

  test('a signed address that expires is asked for again', async (t) => {
    const store = await host(t, wide, {
      exposesHeaders: true,
      allowsPreflights: true,
      mishap: (index, { url }) => index >= 4 && url?.endsWith('signature=1') && { status: 403 },
    });
    const hub = await redirector(t, store.url);
    assert.equal(await call('weightsWithToken', hub.url, 'fetch', 'authorization'), 24);
    assert.deepEqual([hub.redirects, store.secrets], [2, []]);
  });

  test('a Response is a source, and one that cannot be read says why', async (t) => {
    const server = await host(t, { 'model.pt2': wide });
    assert.deepEqual(await call('fromResponses', server.url), [
      24,
      'the Response has been read. Pass a clone of it.',
      `could not fetch ${server.url}x: the server answered 404 Not Found. Check the address.`,
    ]);
    assert.equal(server.bytes(), wide.length);
  });

  for (const waitsForRun of [false, true]) {
    test(`weights in several files are each fetched once${waitsForRun ? ', when the plan waits for a run' : ''}`, async (t) => {
      const files = modelInPieces(27, waitsForRun);
      const server = await host(t, files, { allowsPreflights: true });
      assert.equal(await call('sumOfPieces', `${server.base}model.onnx`, LENGTH), (26 * 27) / 2);
      const size = Object.values(files).reduce((sum, { length }) => sum + length, 0);
      assert.deepEqual([server.requests.length, server.bytes(), server.secrets.length], [4, size, 4]);
    });
  }
}
