// An input that has an initializer may be fed.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { convert, InferenceSession, Tensor } from 'lowtorch';
import { fields, graph, node, onnx, value, vector } from '../support/onnx-file.ts';

const floats = (...values: number[]) => new Tensor('float32', values);
const weight = (name: string, ...values: number[]) =>
  vector(name, values.length, { 9: Buffer.from(Float32Array.from(values).buffer) });
const results = async (session: InferenceSession, feeds: Record<string, Tensor>) =>
  Array.from((await session.run(feeds)).y?.data as Float32Array);

const affine = onnx(
  graph(
    [node('Mul', ['x', 'scale'], 'scaled'), node('Add', ['scaled', 'bias'], 'y')],
    [value('x', ['n']), value('scale', ['n']), value('bias', [1])],
    ['y'],
    [weight('scale', 2), weight('bias', 10)],
  ),
);

test('each default holds until a run feeds it, as it is and converted', async () => {
  for (const source of [affine, (await convert(affine)).onnx]) {
    const session = await InferenceSession.create(source);
    const x = floats(1, 2);
    assert.deepEqual(session.inputNames, ['x']);
    assert.deepEqual(await results(session, { x }), [12, 14]);
    assert.deepEqual(await results(session, { x, bias: floats(0) }), [2, 4]);
    assert.deepEqual(await results(session, { x: floats(5), bias: floats(1) }), [11]);
    assert.deepEqual(await results(session, { x, scale: floats(3, 4) }), [13, 18]);
    assert.deepEqual(await results(session, { x }), [12, 14]);
    await assert.rejects(session.run({ x, bias: floats(1, 2) }), { code: 'INVALID_INPUT', message: /bias/ });
  }
});

test('a default that decides a shape may be fed, and converts to a constant with a warning', async () => {
  const axes = vector('axes', 1, { 7: 0 }, 7);
  const inputs = [value('x', [2]), value('axes', [1], 7)];
  const file = onnx(graph([node('Unsqueeze', ['x', 'axes'], 'y')], inputs, ['y'], [axes]));
  const session = await InferenceSession.create(file);
  assert.deepEqual((await session.run({ x: floats(1, 2) })).y?.dims, [1, 2]);
  assert.deepEqual((await session.run({ x: floats(1, 2), axes: new Tensor('int64', [1]) })).y?.dims, [2, 1]);
  assert.match((await convert(file)).report.warnings.join(), /cannot be fed: \[axes\]/);
});

test('weights that are all listed as inputs fold, and may still be fed', async () => {
  const names = [...'abcdefghij'];
  const nodes = [node('Sum', names, 'sum'), node('Add', ['x', 'sum'], 'y')];
  const inputs = ['x', ...names].map((name) => value(name, [1]));
  const file = onnx(
    graph(
      nodes,
      inputs,
      ['y'],
      names.map((name, index) => weight(name, index)),
    ),
  );
  const session = await InferenceSession.create(file);
  assert.equal((await session.profile({ x: floats(1) })).steps.length, 1);
  assert.deepEqual(await results(session, { x: floats(1), j: floats(0) }), [37]);
  assert.deepEqual((await convert(file)).report.operators, [{ name: 'Add', count: 1, supported: true }]);
});

test('before IR version 4 an initializer is a constant, as in onnxruntime', async () => {
  const session = await InferenceSession.create(Buffer.concat([affine, fields({ 1: 3 })]));
  await assert.rejects(session.run({ x: floats(1), bias: floats(0) }), { message: /no input bias/ });
});
