// A wrong file is named for what it is, by every call.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import { convert, type ErrorCode, InferenceSession, inspect } from 'lowtorch';
import { type Entries, edited, entriesOf, zipOf } from '../support/archives.ts';
import { lowtorch } from '../support/cli.ts';
import { fixtures, temporaryFolder } from '../support/fixtures.ts';
import { writeOnnx } from '../support/onnx-file.ts';

const read = (path: string) => readFileSync(join(fixtures, path));
const END_RECORD = 0x06054b50;
const MODELS = ['2.4/convnet.pt2', '2.8/convnet.pt2', '2.16/convnet.pt2', '2.15/convnet.traced.pt'];
const models = MODELS.map((name) => read(`samples/torch-${name}`));
const loads = [convert, InferenceSession.create];
const all = [...loads, inspect];

async function refused(calls: typeof all, file: Uint8Array, code: ErrorCode, message: RegExp): Promise<void> {
  for (const call of calls) await assert.rejects(call(file), { code, message });
}

test('each sample that is not a model has its code', async () => {
  const codes: Record<string, ErrorCode> = {
    'model.onnx': 'NOT_A_MODEL',
    'model.pt2': 'NOT_A_MODEL',
    'truncated.pt2': 'DAMAGED',
  };
  for (const name of readdirSync(join(fixtures, 'samples/not-models'))) {
    await refused(loads, read(`samples/not-models/${name}`), codes[name] ?? 'NO_GRAPH', /./);
  }
});

test('packed models and error pages are named', async () => {
  const model = models[2] as Buffer;
  const tar = Buffer.concat([Buffer.from(`${'model.pt2'.padEnd(257, '\0')}ustar`.padEnd(512, '\0')), model]);
  const twice = ['a', 'b'].flatMap((root) => entriesOf(model).map(([name, content]) => [`${root}/${name}`, content]));
  const files: [string | Uint8Array, RegExp][] = [
    ['', /empty/],
    [gzipSync(model), /gzip.*unpack/],
    [tar, /tar.*unpack/],
    [zipOf([['model.pt2', model]]), /zip archive.*unpack/],
    [zipOf(twice as Entries), /zip archive.*unpack/],
    ['{"error":"Invalid credentials"}', /is JSON/],
    ['<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', /is XML/],
    ['\ufeff\r\n<!DOCTYPE html>', /web page/],
  ];
  for (const [file, message] of files) await refused(all, Buffer.from(file), 'NOT_A_MODEL', message);
});

test('a download that stops anywhere is damaged, even right after an archive inside it', async () => {
  for (const model of models) {
    const ends = [...model.keys()].filter((end) => end >= 22 && model.readUInt32LE(end - 22) === END_RECORD);
    const tenths = Array.from({ length: 10 }, (_, tenth) => 4 + Math.floor((model.length * tenth) / 10));
    for (const length of [...ends, ...tenths, model.length - 1]) {
      await refused(all, model.subarray(0, length), 'DAMAGED', /cut off/);
    }
  }
});

/** Changes a bit in the middle of each of the largest and the smallest storage that the model uses. */
function* withFlippedWeights(model: Buffer): Generator<Buffer> {
  const nested = entriesOf(model).find(([name]) => /(state_dict|weights\/model)\.pt$/.test(name));
  const isWeight = ([name, content]: Entries[number]) =>
    /data\/(weights\/weight_)?\d+$/.test(name) && content.length > 8;
  const weights = entriesOf(nested?.[1] ?? model).filter(isWeight);
  weights.sort(([, a], [, b]) => a.length - b.length);
  for (const [, content] of [weights[0], weights.at(-1)] as Entries) {
    const flipped = Buffer.from(model);
    const at = model.indexOf(content) + (content.length >> 1);
    yield flipped.fill(model.readUInt8(at) ^ 1, at, at + 1);
  }
}

test('a failed checksum is found in small and large weights', async () => {
  for (const model of [...models, gunzipSync(read('api/wide.pt2.gz'))]) {
    for (const flipped of withFlippedWeights(model)) await refused(loads, flipped, 'DAMAGED', /checksum/);
  }
});

test('a model saved from the meta device is damaged', async () => {
  const weights = read('variations/meta-weights.pth');
  const older = models.slice(0, 2).map((model) => {
    const isWeights = (name: string) => /(state_dict|weights\/model)\.pt$/.test(name);
    return zipOf(entriesOf(model).map(([name, content]) => [name, isWeights(name) ? weights : content]));
  });
  for (const file of [read('variations/meta.pt2'), read('variations/meta.pt'), ...older]) {
    await refused(loads, file, 'DAMAGED', /without its weights/);
  }
});

test('a name adds no line and no escape sequence to an error', async () => {
  const name = 'a\nforged\r\x1b[2J\x9b';
  const folder = temporaryFolder();
  const nodes = [
    { name: `${name}/n`, operator: name, inputs: ['x'], output: 'y' },
    { name, operator: 'Neg', inputs: [name], output: 'y' },
  ];
  for (const node of nodes) {
    const { stderr } = lowtorch(1, 'run', writeOnnx(join(folder, 'model.onnx'), 'x', [node]));
    assert.match(stderr, /a\\nforged/);
    assert.doesNotMatch(stderr, /^forged|[^\P{Cc}\n]/mu);
  }
  const renamed = edited(models[2] as Buffer, (text) => text.replace('aten.linear', 'aten.a\\nforged'));
  await refused(loads, renamed, 'UNSUPPORTED', /a\\nforged/);
});
