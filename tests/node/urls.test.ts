import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { InferenceSession, inspect } from 'lowtorch';
import { fixtures, samples, temporaryFolder } from '../support/fixtures.ts';
import { host } from '../support/host.ts';
import { testNetworks } from '../support/network-tests.ts';
import { fieldHeader, graph, node, TYPES, VERSIONS, value, vector } from '../support/onnx-file.ts';
import { refused } from '../support/refusals.ts';
import { serve } from '../support/server.ts';
import * as calls from '../support/url-calls.ts';
import { type Call, testUrls } from '../support/url-tests.ts';

const call = ((name, ...args) => Reflect.apply(Reflect.get(calls, name), undefined, args)) as Call;
testUrls(call);
testNetworks(call);

test('a server that is not there is not blamed on CORS', async () => {
  const server = await serve();
  server.close();
  assert.match(await calls.failure(server.url), /ECONNREFUSED.*Check the address and the network\.$/);
});

test('a description by URL is the same as that of the file', async (t) => {
  const server = await serve(fixtures);
  t.after(server.close);
  for (const sample of samples) {
    assert.deepEqual(await inspect(server.url + sample), await inspect(join(fixtures, sample)), sample);
  }
});

const TABLE_BYTES = 401e6;
const PERIOD = 251;
const POSITIONS = [0, 65_535, 2 ** 22 + 7, 200_000_003, TABLE_BYTES - 1];

/** An ONNX file for `y = table[x]`, too large to be held. The table counts up, modulo `PERIOD`. */
function largeModel(): Buffer {
  // The table's bytes end the file, so each message around them ends with the start of its last field.
  const unfinished = (before: Buffer, tag: number, start = Buffer.alloc(0)) =>
    Buffer.concat([before, fieldHeader(tag, start.length + TABLE_BYTES), start]);
  const [x, y] = [value('x', [POSITIONS.length], TYPES.int32), value('y', [POSITIONS.length], TYPES.uint8)];
  const table = unfinished(vector('table', TABLE_BYTES, {}, TYPES.uint8), 9);
  const main = unfinished(graph([node('Gather', ['table', 'x'], 'y')], [x], [y]), 5, table);
  const header = unfinished(VERSIONS, 7, main);
  const file = Buffer.allocUnsafe(header.length + TABLE_BYTES);
  file.set(header);
  return file.fill(
    Uint8Array.from({ length: PERIOD }, (_, index) => index),
    header.length,
  );
}

const large = largeModel();
const entries = POSITIONS.map((position) => position % PERIOD);

test('a model too large to hold is streamed by ranges, each fetched once', async (t) => {
  const server = await host(t, large);
  assert.deepEqual(await calls.lookUp(server.url, POSITIONS), entries);
  const ranges = server.requests.slice(1);
  assert.ok(ranges.every(({ range, bytes }) => range && bytes <= 2 ** 22));
  assert.ok(ranges.reduce((sum, { bytes }) => sum + bytes, 0) === large.length);
});

test('without ranges it goes through a temporary file', async (t) => {
  const { url } = await host(t, large, { ignoresRanges: true });
  const folder = temporaryFolder();
  process.env.TMPDIR = folder;
  assert.deepEqual(await calls.lookUp(url, POSITIONS), entries);
  assert.deepEqual(readdirSync(folder), []);
  process.env.TMPDIR = join(folder, 'missing');
  await refused(InferenceSession.create(url), 'INVALID_INPUT', process.env.TMPDIR, 'TMPDIR');
});
