import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { unzipSync } from 'fflate';
import { cast, type ErrorCode, LowtorchError, Tensor } from 'lowtorch';
import { readNpy, readNpz, writeNpy, writeNpz } from 'lowtorch/numpy';
import { type Recorded, recordOf } from '../support/cases.ts';
import { fixtures } from '../support/fixtures.ts';

const file = (name: string) => readFileSync(join(fixtures, 'numpy', name));
const recorded: Recorded[] = JSON.parse(file('arrays.json').toString());
const arrays = readNpz(file('stored.npz'));
const plain = (records: Recorded[]) => records.map((record) => ({ ...record, data: record.data.map(Number) }));
const edited = (name: string, from: string, to: string) =>
  Buffer.from(file(name).toString('latin1').replace(from, to), 'latin1');

function assertRefuses(action: () => unknown, code: ErrorCode, message: RegExp) {
  assert.throws(action, LowtorchError);
  assert.throws(action, { code, message });
}

test('every type, order and name that NumPy writes is read exactly', () => {
  for (const name of ['stored.npz', 'compressed.npz']) {
    const read = readNpz(file(name));
    assert.deepEqual(plain(recordOf(Object.keys(read), read)), plain(recorded));
    assert.ok(read.scalar instanceof Tensor);
  }
  assert.deepEqual(readNpz(file('piped.npz')), { arr_0: arrays.int16, arr_1: arrays.scalar });
  for (const version of [1, 2, 3]) assert.deepEqual(readNpy(file(`version-${version}.npy`)), arrays.float64);
});

test('a view into a larger buffer is read and written, and never changed', () => {
  const inside = (bytes: Uint8Array) => Uint8Array.from([9, 9, 9, ...bytes, 9]).subarray(3, -1);
  const zip = inside(file('stored.npz'));
  assert.deepEqual(readNpz(zip), arrays);
  assert.deepEqual(zip, new Uint8Array(file('stored.npz')));
  assert.deepEqual(readNpy(inside(file('version-1.npy'))), arrays.float64);
  const part = new Tensor('int64', BigInt64Array.of(1n, 2n ** 62n + 1n, 3n).subarray(1, 2));
  assert.deepEqual([...readNpy(writeNpy(part).buffer).data], [2n ** 62n + 1n]);
});

test('what is written has the bytes that NumPy writes', () => {
  const [ours, theirs] = [unzipSync(writeNpz(arrays)), unzipSync(new Uint8Array(file('stored.npz')))];
  assert.deepEqual(Object.keys(ours), Object.keys(theirs));
  for (const name of Object.keys(ours).filter((name) => !/swapped|complex/.test(name))) {
    assert.deepEqual(ours[name], theirs[name], name);
  }
  assert.deepEqual(readNpz(writeNpz({})), {});
  const widened = readNpy(writeNpy(new Tensor('bfloat16', Uint16Array.of(0x3fc0, 0xc2f7))));
  assert.deepEqual(widened, new Tensor('float32', Float32Array.of(1.5, -123.5)));
  assert.deepEqual([...writeNpy(new Tensor('bool', Uint8Array.of(0, 7))).slice(-2)], [0, 1]);
});

test('strings are read as NumPy wrote them', () => {
  assert.deepEqual(readNpz(file('strings.npz')).words.data, ['a', 'bc']);
});

test('arrays of objects or records, and other files, are refused', () => {
  assertRefuses(() => readNpy(file('objects.npy')), 'UNSUPPORTED', /Python objects/);
  assertRefuses(() => readNpy(file('structured.npy')), 'UNSUPPORTED', /structured/);
  assertRefuses(() => readNpy(file('stored.npz')), 'INVALID_INPUT', /\.npz/);
  assertRefuses(() => readNpz(file('arrays.json')), 'INVALID_INPUT', /numpy\.savez/);
  assertRefuses(() => readNpy('x.npy' as never), 'INVALID_INPUT', /Uint8Array/);
  assertRefuses(() => writeNpz({ x: [1] as never }), 'INVALID_INPUT', /"x" must be a Tensor/);
});

test('a cut, a changed byte or an absurd size is an error', () => {
  const [npy, npz] = [file('version-2.npy'), file('piped.npz')];
  for (let end = 6; end < npy.length; end++) assertRefuses(() => readNpy(npy.subarray(0, end)), 'DAMAGED', /cut off/);
  for (let end = 2; end < npz.length; end++) assertRefuses(() => readNpz(npz.subarray(0, end)), 'DAMAGED', /cut off/);
  assertRefuses(() => readNpz(edited('stored.npz', '\x07\x0e\x15', '\x07\x0e\x16')), 'DAMAGED', /uint8.*checksum/);
  const shaped = (shape: string) => () => readNpy(edited('version-1.npy', '(2, 3, 4), }'.padEnd(40), shape.padEnd(40)));
  assertRefuses(shaped('(1000000, 1000000)}'), 'DAMAGED', /needs 8000000000000 bytes/);
  assertRefuses(shaped('(-1, 3)}'), 'DAMAGED', /impossible shape/);
  const huge = Buffer.from(file('stored.npz'));
  huge.writeUint32LE(2 ** 32 - 2, huge.indexOf('PK\x01\x02') + 24);
  assertRefuses(() => readNpz(huge), 'LIMIT', /2 GiB/);
});

test('cast keeps every 16-bit float, rounds ties to even, and wraps integers', () => {
  const all = Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits);
  for (const type of ['float16', 'bfloat16'] as const) {
    const wide = cast(new Tensor(type, all), 'float32');
    assert.deepEqual(cast(cast(wide, type), 'float32'), wide);
  }
  assert.deepEqual(cast(arrays.float64 as Tensor, 'float16'), arrays.float16);
  const edges = new Tensor('float64', Float64Array.of(2049, 2051, 65519, 65520, 2 ** -25, 3 * 2 ** -25));
  assert.deepEqual([...cast(cast(edges, 'float16'), 'float64').data], [2048, 2052, 65504, 1 / 0, 0, 2 ** -23]);
  assert.deepEqual([...cast(new Tensor('float32', Float32Array.of(-2.75, 3.5)), 'int64').data], [-2n, 3n]);
  assert.deepEqual([...cast(new Tensor('int64', BigInt64Array.of(2n ** 60n + 5n, -1n)), 'uint8').data], [5, 255]);
  assertRefuses(() => cast(edges, 'half' as never), 'INVALID_INPUT', /not a tensor type/);
});
