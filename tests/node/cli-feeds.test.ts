import assert from 'node:assert/strict';
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cast, Tensor } from 'lowtorch';
import { readNpz, writeNpy, writeNpz } from 'lowtorch/numpy';
import { readJson } from '../../pkg/src/cli/json-arrays.ts';
import { jsonPieces } from '../../pkg/src/cli/json-output.ts';
import { Tensor as SourceTensor } from '../../pkg/src/tensor.ts';
import { assertMatches, type Case, feedsOf, recordOf } from '../support/cases.ts';
import { json, lowtorch } from '../support/cli.ts';
import { fixtures, temporaryFolder } from '../support/fixtures.ts';

const folder = temporaryFolder();
let count = 0;

/** Without an extension, since the content must tell. */
function file(content: string | Uint8Array): string {
  const path = join(folder, `feed-${count++}`);
  writeFileSync(path, content);
  return path;
}

function sample(name: string) {
  const model = join(fixtures, 'samples', name);
  const recorded: Case = JSON.parse(readFileSync(`${model}.json`, 'utf8'));
  return { model, recorded, feeds: feedsOf(recorded) };
}

const flags = (feeds: string[]) => feeds.flatMap((feed) => ['--feed', feed]);
const attention = sample('torch-2.16/attention.pt2');
const { ids, mask } = attention.feeds as { ids: Tensor; mask: Tensor };

function check({ model, recorded }: typeof attention, ...feeds: string[]): void {
  const output = join(folder, 'outputs.npz');
  lowtorch(0, 'run', model, ...flags(feeds), '-o', output);
  const saved = readNpz(readFileSync(output));
  assertMatches(recordOf(Object.keys(saved), saved), recorded.outputs);
}

test("feeds in each format give PyTorch's outputs", () => {
  const rows = (values: unknown[]) => [values.slice(0, 7), values.slice(7)];
  const lists = { mask: rows(Array.from(mask.data as Uint8Array, Boolean)), ids: rows([...cast(ids, 'int32').data]) };
  check(attention, file(writeNpz({ mask, ids: cast(ids, 'int32') })));
  check(attention, file(writeNpz({ arr_1: cast(mask, 'float64'), arr_0: ids })));
  check(attention, file(writeNpy(mask)), `ids=${file(JSON.stringify(lists.ids))}`);
  check(attention, file(`\ufeff${JSON.stringify(lists, null, 2).replaceAll('\n', '\r\n')}`));
});

test('a scripted or frozen file takes its types and shapes from the feeds', () => {
  for (const name of ['loop.scripted.pt', 'convnet.frozen.pt']) {
    const scripted = sample(`torch-2.15/${name}`);
    const widened = (tensor: Tensor) => (tensor.type === 'float32' ? cast(tensor, 'float64') : tensor);
    const files = Object.entries(scripted.feeds).map(([name, tensor]) => [name, file(writeNpy(widened(tensor)))]);
    check(scripted, ...files.map(([, path]) => `${path}`));
    check(scripted, ...files.map((pair) => pair.join('=')).reverse());
  }
});

test('what --json prints can be fed', () => {
  const model = join(fixtures, 'api/markup.pt2');
  const [output] = json('run', model, '--feed', file('[NaN, -Infinity, 1]')).outputs;
  assert.deepEqual(output.data.slice(0, 2), ['NaN', '-Infinity']);
  assert.deepEqual(json('run', model, '--feed', file(JSON.stringify(output))).outputs[0].data[1], '-Infinity');
});

test('JSON keeps the kind and the value of each number', () => {
  const read = (text: string) => readJson(Buffer.from(text))[0]?.tensor.data;
  assert.deepEqual(read('[9007199254740993, "-3", true]'), BigInt64Array.of(9007199254740993n, -3n, 1n));
  assert.deepEqual(read('[18446744073709551615]'), BigUint64Array.of(2n ** 64n - 1n));
  assert.deepEqual(read('{"NaN 1.0": [1.0, -0.0, 1e3, 2]}'), Float64Array.of(1, -0, 1000, 2));
  assert.deepEqual(read('[0.12345678901234567, Infinity]'), Float64Array.of(0.12345678901234566, 1 / 0));
  const refusals: [string, RegExp][] = [
    ['[[1, 2], [3]]', /\[1\] is a list of 1, but the first at its depth is a list of 2/],
    ['[1, [2]]', /\[1\] is a list of 1/],
    ['{"x": [1, null]}', /"x"\[1\] is null/],
    ['[9007199254740993, 1.0]', /mixes floats/],
    ['{"type": "int8", "dims": [3], "data": [1]}', /need 3 values/],
    ['[1, 2', /not .npy, .npz or JSON/],
    [`${'['.repeat(99)}${']'.repeat(99)}`, /more than 64 axes/],
    [' ', /empty/],
  ];
  for (const [text, message] of refusals) assert.throws(() => read(text), { code: 'INVALID_INPUT', message });
});

test('wrong feeds are refused with their cause', () => {
  const refusals: [RegExp, string | Uint8Array][] = [
    [/"ids" is int64, which cannot hold the value 1\.5/, '{"ids": [[1.5, 2], [1, 2]], "mask": [[1, 1], [1, 1]]}'],
    [/"mask" is bool, which cannot hold the value 300/, '{"ids": [[1, 2], [1, 2]], "mask": [[300, 1], [1, 1]]}'],
    [/no input "tokens"\. Use "ids", "mask"/, writeNpz({ tokens: ids, mask })],
    [/"mask" is missing/, writeNpy(ids)],
    [
      /"ids" takes \[2, \w+\], but the array is \[14\]/,
      writeNpz({ ids: new Tensor('int64', cast(ids, 'int64').data) }),
    ],
    [/UTF-16/, Buffer.from('\ufeff[1]', 'utf16le')],
  ];
  for (const [message, content] of refusals) {
    assert.match(lowtorch(1, 'run', attention.model, '--feed', file(content)).stderr, message);
  }
});

test('-o does not replace the model through a link', () => {
  const own = temporaryFolder();
  writeFileSync(join(own, 'model'), readFileSync(attention.model));
  symlinkSync('model', join(own, 'link'));
  for (const command of ['run', 'convert']) {
    assert.match(lowtorch(2, command, join(own, 'link'), '-o', join(own, 'model')).stderr, /would replace/);
  }
  assert.deepEqual(readdirSync(own).sort(), ['link', 'model']);
});

test('a large output is printed in pieces', () => {
  const values = Int32Array.from({ length: 200_000 }, (_, index) => index);
  const pieces = [...jsonPieces({ outputs: [{ name: 'y', data: new SourceTensor('int32', values) }] })];
  assert.ok(pieces.every((piece) => piece.length < 500_000));
  assert.deepEqual(JSON.parse(pieces.join('')), { outputs: [{ name: 'y', data: [...values] }] });
});
