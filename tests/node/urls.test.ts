import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { InferenceSession } from 'lowtorch';
import { refused } from '../support/contract.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { host } from '../support/host.ts';
import * as calls from '../support/url-calls.ts';
import { type Call, testUrls } from '../support/url-tests.ts';

testUrls(((name, ...args) => Reflect.apply(Reflect.get(calls, name), undefined, args)) as Call);

const TABLE_BYTES = 401e6;
const PERIOD = 251;
const POSITIONS = [0, 65_535, 2 ** 22 + 7, 200_000_003, TABLE_BYTES - 1];

const varint = (value: number): number[] => (value < 128 ? [value] : [(value % 128) + 128, ...varint(value >> 7)]);
const integer = (field: number, value: number) => [field << 3, ...varint(value)];
/** `more` counts bytes of the field that are appended later. */
const nested = (field: number, bytes: number[], more = 0) => [
  (field << 3) | 2,
  ...varint(bytes.length + more),
  ...bytes,
];
const text = (field: number, value: string) => nested(field, [...Buffer.from(value)]);

/** An ONNX file for `y = table[x]`, too large to be held. The table counts up, modulo `PERIOD`. */
function largeModel(): Buffer {
  const [UINT8, INT32] = [2, 6];
  const shape = nested(2, nested(1, integer(1, POSITIONS.length)));
  const value = (name: string, type: number) => [
    ...text(1, name),
    ...nested(2, nested(1, [...integer(1, type), ...shape])),
  ];
  const table = [integer(1, TABLE_BYTES), integer(2, UINT8), text(8, 'table'), nested(9, [], TABLE_BYTES)].flat();
  const graph = [
    nested(1, [text(1, 'table'), text(1, 'x'), text(2, 'y'), text(4, 'Gather')].flat()),
    nested(11, value('x', INT32)),
    nested(12, value('y', UINT8)),
    nested(5, table, TABLE_BYTES),
  ].flat();
  const header = [integer(1, 8), nested(8, integer(2, 18)), nested(7, graph, TABLE_BYTES)].flat();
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
  assert.ok(ranges.reduce((sum, { bytes }) => sum + bytes, 0) < 1.02 * large.length);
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
