// ONNX files that somebody else wrote, and that the user cannot write again.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert, InferenceSession, inspect, inspectWeights } from 'lowtorch';
import { root } from '../../scripts/setup/shell.ts';
import { exoticModel, fields, graph, node, onnx, value, vector, zeros } from '../support/onnx-file.ts';

const negating = (input: Buffer) => onnx(graph([node('Neg', ['x'], 'y')], [input], ['y']));
const adding = (weight: Buffer) => onnx(graph([node('Add', ['x', 'w'], 'y')], [value('x')], ['y'], [weight]));
const sparse = Buffer.concat([
  graph([node('Add', ['x', 'w'], 'y')], [value('x')], ['y']),
  fields({ 15: fields({ 1: zeros('w', 1), 3: 4 }) }),
]);
const ort = Buffer.from('\x14\0\0\0ORTM\0\0\0\0\0\0\0\0', 'latin1');

test('inspect describes a file full of what cannot run', async () => {
  const info = await inspect(exoticModel());
  assert.deepEqual(
    info.otherValues.map(({ role, name, type, dims }) => `${role} ${name} ${type} [${dims}]`),
    [
      'input waves complex64 [n,2]',
      'input list sequence(float32) []',
      'input maybe optional(float32) []',
      'input table map(int32, float32) []',
      'output y float8e8m0 [4]',
      'weight few sparse(float32) [100]',
      'weight future element type 99 [3]',
      'weight scales float8e8m0 [2]',
    ],
  );
  assert.deepEqual(info.inputs, [{ name: 'x', type: 'float32', dims: [4] }]);
  assert.equal(info.parameters, 109);
  assert.deepEqual(info.graph.weights.sort(), ['few', 'future', 'scales', 'w']);
  assert.deepEqual(info.graph.nodes[0]?.attributes, [{ name: 'blob', value: 'a\ufffd' }]);
  assert.deepEqual(info.operators, [{ name: 'example::Mystery', count: 1, supported: false }]);
  assert.ok(info.opsets.every(({ converts }) => !converts));
  assert.deepEqual(
    (await inspectWeights(exoticModel())).map(({ name }) => name),
    ['w'],
  );
});

test('each such thing opens alone, and a session names it', async () => {
  const notText = fields({ 1: 'approximate', 4: Buffer.of(255), 20: 3 });
  const cases = [
    [negating(value('x', [2], 15)), /input x: complex128/],
    [negating(fields({ 1: 'x', 2: fields({ 4: fields({}) }) })), /input x: .*sequence/],
    [adding(vector('w', 2, { 9: Buffer.alloc(2) }, 24)), /tensor w: float8e8m0/],
    [onnx(sparse), /w is sparse/],
    [onnx(graph([node('Gelu', ['x'], 'y', notText)], [value('x')], ['y']), [], 20), /approximate is not text/],
  ] as const;
  for (const [file, message] of cases) {
    assert.equal((await inspect(file)).graph.nodes.length, 1);
    await assert.rejects(InferenceSession.create(file), { code: 'UNSUPPORTED', message });
  }
});

test('a weight that cannot be read does no harm unless it is used', async () => {
  const unused = vector('w', 1, { 9: Buffer.alloc(8) }, 14);
  const session = await InferenceSession.create(
    onnx(graph([node('Neg', ['x'], 'y')], [value('x', [1])], ['y'], [unused])),
  );
  assert.deepEqual((await session.run(await session.exampleInputs())).y?.data, Float32Array.of(-1));
});

test('a .ort file is named, with what to do', async () => {
  for (const open of [inspect, convert, InferenceSession.create]) {
    await assert.rejects(open(ort), { code: 'UNSUPPORTED', message: /\.ort format.*Use the \.onnx file/ });
  }
});

test('no error tells the user to export the model', async () => {
  const sound = adding(zeros('w', 4));
  const files = [Buffer.alloc(0), ort, sound.subarray(0, 40), exoticModel(), onnx(sparse), adding(zeros('w', 3))];
  const calls = [
    ...files.flatMap((file) => [() => convert(file), () => InferenceSession.create(file)]),
    () => convert(sound, { inputs: [{ type: 'int32' }] }),
    () => convert(negating(fields({ 1: 'x', 2: fields({ 1: fields({ 1: 1 }) }) }))),
  ];
  for (const call of calls) await assert.rejects(call, { name: 'LowtorchError', message: /^(?!.*export)/is });
});

test('nor does any message in the code that an ONNX file reaches', () => {
  // Ranges and conditions come only from a .pt2 file.
  const isForPyTorch = (path: string) => /^(lower|torch|graph.(dim\.rs|condition))/.test(path);
  const paths = readdirSync(join(root, 'src'), { recursive: true, encoding: 'utf8' });
  for (const path of paths.filter((path) => path.endsWith('.rs') && !isForPyTorch(path))) {
    const code = readFileSync(join(root, 'src', path), 'utf8').replace(/\/\/.*/g, '');
    assert.equal(/.*\bexport(ed)?\b.*/i.exec(code)?.[0], undefined, path);
  }
});

test('a conversion keeps the metadata, the descriptions and the names of axes', async () => {
  const described = (name: string, text: string, axis: string) =>
    Buffer.concat([value(name, [axis]), fields({ 3: text })]);
  const nodes = [node('Concat', ['x', 'x'], 'y', fields({ 1: 'axis', 3: 0, 20: 2 }))];
  const main = graph(nodes, [described('x', 'the input', 'n')], [described('y', 'the output', 'doubled')]);
  const about = [
    fields({ 14: fields({ 1: 'names', 2: "{0: 'cat'}" }) }),
    fields({ 14: fields({ 1: 'stride', 2: '32' }) }),
    fields({ 4: 'org.example', 5: 77, 6: 'the model' }),
  ];
  const graphText = fields({ 10: 'the graph' });
  const file = Buffer.concat([onnx(Buffer.concat([main, graphText])), ...about]);
  const written = Buffer.from(await (await convert(file, { opset: 13 })).onnx.arrayBuffer());
  for (const part of [...about, graphText, described('x', 'the input', 'n'), described('y', 'the output', 'doubled')]) {
    assert.ok(written.includes(part), String(part));
  }
});
