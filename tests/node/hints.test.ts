// What a file declares is a hint, and what it computes is the truth.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { convert, InferenceSession, inspect, Tensor } from 'lowtorch';
import {
  fields,
  graph,
  graphAttribute,
  integerAttribute,
  node,
  onnx,
  TYPES,
  value,
  vector,
  zeros,
} from '../support/onnx-file.ts';

const floats = (...values: number[]) => new Tensor('float32', values);
const flag = (isTrue: boolean) => new Tensor('bool', [isTrue], []);

const converted = async (file: Uint8Array) => new Uint8Array(await (await convert(file)).onnx.arrayBuffer());

async function results(file: Uint8Array, feeds: Record<string, Tensor>): Promise<number[]> {
  const session = await InferenceSession.create(file);
  return Array.from((await session.run(feeds)).y?.data as Float32Array);
}

function branch(yes: Buffer, no: Buffer): Buffer {
  return node('If', ['flag'], 'y', graphAttribute('then_branch', yes), graphAttribute('else_branch', no));
}

test('nodes may be out of order, in subgraphs too', async () => {
  const yes = graph([node('Add', ['square', 'x'], 'sum'), node('Mul', ['negated', 'negated'], 'square')], [], ['sum']);
  const no = graph([node('Abs', ['x'], 'size')], [], ['size']);
  const inputs = [value('x', [2]), value('flag', [], TYPES.bool)];
  const file = onnx(graph([branch(yes, no), node('Neg', ['x'], 'negated')], inputs, ['y']));
  for (const source of [file, await converted(file)]) {
    assert.deepEqual(await results(source, { x: floats(3, -4), flag: flag(true) }), [12, 12]);
  }
});

test('nodes that need each other are an error', async () => {
  const file = onnx(graph([node('Add', ['x', 'z'], 'y'), node('Neg', ['y'], 'z')], [value('x')], ['y']));
  await assert.rejects(InferenceSession.create(file), { code: 'DAMAGED', message: /z is used before it is defined/ });
});

test('two sizes with one name may differ, and keep that name', async () => {
  const inputs = [value('a', ['length']), value('b', ['length'])];
  const nodes = [
    node('Shape', ['a'], 'first'),
    node('Shape', ['b'], 'second'),
    node('Sub', ['second', 'first'], 'more'),
    node('Cast', ['more'], 'offset', integerAttribute('to', TYPES.float32)),
    node('Add', ['b', 'offset'], 'y'),
  ];
  const file = onnx(graph(nodes, inputs, ['y']));
  for (const source of [file, await converted(file), await converted(await converted(file))]) {
    assert.deepEqual(await results(source, { a: floats(0), b: floats(1, 2, 3) }), [3, 4, 5]);
    const session = await InferenceSession.create(source);
    const shapes = [...session.inputMetadata, ...session.outputMetadata].map(({ shape }) => shape);
    assert.deepEqual(shapes, [['length'], ['length'], ['length']]);
    assert.deepEqual(
      (await inspect(source)).dynamicSizes.map(({ name }) => name),
      ['length'],
    );
  }
  // A name that the caller gives is a promise.
  const bound = await convert(file, { inputs: [{ dims: ['n'] }, { dims: ['n'] }] });
  const session = await InferenceSession.create(bound.onnx);
  await assert.rejects(session.run({ a: floats(0), b: floats(1, 2) }), { message: /sizes that agree/ });
});

test('a stated shape may be stale', async () => {
  const file = onnx(graph([node('Neg', ['x'], 'y')], [value('x', ['n'])], [value('y', [7, 7])]));
  assert.deepEqual(await results(file, { x: floats(1, 2) }), [-1, -2]);
});

test('a branch that does not suit the inputs fails only when it is taken', async () => {
  const fine = graph([node('Neg', ['x'], 'negated')], [], ['negated']);
  const mismatched = graph([node('Add', ['x', 'three'], 'sum')], [], ['sum'], [zeros('three', 3)]);
  const integers = (from: string, to: string) => node('Cast', [from], to, integerAttribute('to', TYPES.int32));
  const dividing = [
    integers('two', 'whole'),
    node('Div', ['whole', 'whole'], 'quotient'),
    node('Cast', ['quotient'], 'wide', integerAttribute('to', TYPES.float32)),
    node('Add', ['x', 'wide'], 'sum'),
  ];
  const failures = [
    [mismatched, /do not broadcast/],
    [graph(dividing, [], ['sum'], [zeros('two', 2)]), /divided by zero/],
  ] as const;
  for (const [failing, message] of failures) {
    for (const failsIf of [true, false]) {
      const choice = failsIf ? branch(failing, fine) : branch(fine, failing);
      const file = onnx(graph([choice], [value('x', [2]), value('flag', [], TYPES.bool)], ['y']));
      const session = await InferenceSession.create(file);
      await assert.rejects(session.run({ x: floats(1, 2), flag: flag(failsIf) }), { message });
      assert.deepEqual((await session.run({ x: floats(1, 2), flag: flag(!failsIf) })).y?.data, Float32Array.of(-1, -2));
    }
  }
});

test('a scalar may be fed as a vector of one', async () => {
  const file = onnx(graph([node('Mul', ['x', 'rate'], 'y')], [value('x', [2]), value('rate', [])], ['y']));
  assert.deepEqual(await results(file, { x: floats(1, 2), rate: floats(3) }), [3, 6]);
  await assert.rejects(results(file, { x: floats(1, 2), rate: floats(3, 4) }), { code: 'INVALID_INPUT' });
});

const integers = (name: string, value: number) => vector(name, 1, { 7: value }, 7);

/** Squeezes the last axis of `x`, which is [2, t], into `s` if it has one element. `rest` makes `y` of that. */
function squeezing(rest: Buffer[], output: Buffer | string = 'y'): Buffer {
  const yes = graphAttribute('then_branch', graph([node('Squeeze', ['x', 'one'], 'p')], [], ['p']));
  const no = graphAttribute('else_branch', graph([node('Identity', ['x'], 'q')], [], ['q']));
  const length = node('Shape', ['x'], 't', integerAttribute('start', 1));
  const nodes = [length, node('Equal', ['t', 'one'], 'single'), node('If', ['single'], 's', yes, no), ...rest];
  return onnx(graph(nodes, [value('x', [2, 't'])], [output], [integers('one', 1), zeros('pad', 1)]));
}
const column = new Tensor('float32', [1, 2], [2, 1]);
const square = new Tensor('float32', [1, 2, 3, 4], [2, 2]);

test('branches may give two ranks, up to the outputs or until those agree again', async () => {
  const summing = [
    node('Neg', ['one'], 'last'),
    node('ReduceSum', ['s', 'last'], 'sum'),
    node('Flatten', ['sum'], 'flat'),
    node('Neg', ['flat'], 'y'),
  ];
  const cases = [
    [squeezing([node('Neg', ['s'], 'y')], value('y', [2])), [-1, -2], [2], [-1, -2, -3, -4], [2, 2]],
    [squeezing(summing), [-3], [1, 1], [-3, -7], [2, 1]],
  ] as const;
  for (const [file, single, singleDims, several, severalDims] of cases) {
    for (const source of [file, await converted(file)]) {
      const session = await InferenceSession.create(source);
      assert.deepEqual((await session.run({ x: column })).y, new Tensor('float32', single, singleDims));
      assert.deepEqual((await session.run({ x: square })).y, new Tensor('float32', several, severalDims));
    }
  }
  const { operators } = (await convert(squeezing(summing))).report;
  assert.equal(operators.find(({ name }) => name === 'Neg')?.count, 1);
});

test('a converted branch whose rank suits nothing after it fails when it is taken', async () => {
  const file = squeezing([node('Concat', ['s', 'pad'], 'y', integerAttribute('axis', 0))]);
  assert.match((await convert(file)).report.warnings.join(), /takes one of its branches fails.*Concat/);
  for (const source of [file, await converted(file)]) {
    assert.deepEqual(await results(source, { x: column }), [1, 2, 0]);
    await assert.rejects(results(source, { x: square }), { name: 'LowtorchError' });
  }
});

test('STFT takes a signal without its last axis', async () => {
  const scalar = (name: string, value: number) => fields({ 2: 7, 7: value, 8: name });
  const stft = node('STFT', ['x', 'two', '', 'two'], 'y');
  const file = onnx(graph([stft], [value('x', [1, 4])], ['y'], [scalar('two', 2)]));
  for (const source of [file, await converted(file)]) {
    const spectra = await results(source, { x: new Tensor('float32', [1, 2, 7, 3], [1, 4]) });
    assert.deepEqual(
      spectra.map((value) => Math.round(value * 1e4) / 1e4 + 0),
      [3, 0, -1, 0, 10, 0, 4, 0],
    );
  }
});

test('causal attention on 24,000 tokens builds no mask, as it is and converted', async () => {
  const dims = [1, 1, 24_000, 2];
  const attention = node('Attention', ['q', 'q', 'v'], 'y', integerAttribute('is_causal', 1));
  const file = onnx(graph([attention], [value('q', dims), value('v', dims)], ['y']), [], 23);
  // With equal scores, each query takes the mean of the positions up to its own.
  const positions = Float32Array.from({ length: 48_000 }, (_, at) => at >> 1);
  const feeds = { q: new Tensor('float32', new Float32Array(48_000), dims), v: new Tensor('float32', positions, dims) };
  for (const source of [file, new Uint8Array(await (await convert(file, { opset: 18 })).onnx.arrayBuffer())]) {
    const means = await results(source, feeds);
    assert.ok(means.every((mean, at) => Math.abs(mean - (at >> 1) / 2) <= 1e-3 * mean));
  }
});

test('the real bins of an STFT have the phase that PyTorch gives', async () => {
  const count = (name: string, size: number) => fields({ 2: 7, 7: size, 8: name });
  const transform = node('STFT', ['x', 'step', '', 'length'], 'y');
  const main = graph(
    [transform],
    [value('x', [1, 6])],
    [value('y', [1, 1, 4, 2])],
    [count('step', 1), count('length', 6)],
  );
  for (const source of [onnx(main), (await convert(onnx(main), { opset: 13 })).onnx]) {
    const session = await InferenceSession.create(source);
    const { y } = await session.run({ x: new Tensor('float32', [-3, 1, -2, 0.5, -4, 1], [1, 6]) });
    for (const [bin, real] of [
      [0, -6.5],
      [3, -11.5],
    ]) {
      assert.ok(Math.abs(y.data[2 * bin] - real) < 1e-5);
      assert.ok(y.data[2 * bin + 1] > 0 && y.data[2 * bin + 1] < 1e-30);
    }
  }
});

test("GroupQueryAttention takes an empty cache whose depth is 0, as transformers.js's is", async () => {
  const heads = ['num_heads', 'kv_num_heads'].map((name) => integerAttribute(name, 1));
  const call = node('GroupQueryAttention', ['x', 'x', 'x', 'past', 'past', 'last', 'total'], 'y', ...heads);
  const attention = Buffer.concat([call, fields({ 2: 'keys', 7: 'com.microsoft' }), fields({ 2: 'values' })]);
  const lengths = [vector('last', 1, { 5: 0 }, 6), vector('total', 1, { 5: 1 }, 6)];
  const main = graph([attention], [value('x', [1, 1, 8]), value('past', [1, 1, 'n', 'depth'])], ['y', 'keys'], lengths);
  const session = await InferenceSession.create(
    Buffer.concat([onnx(main), fields({ 8: fields({ 1: 'com.microsoft', 2: 1 }) })]),
  );
  const x = new Tensor('float32', [1, 2, 3, 4, 5, 6, 7, 8], [1, 1, 8]);
  const { y, keys } = await session.run({ x, past: new Tensor('float32', [], [1, 1, 0, 0]) });
  assert.deepEqual([y.data, keys.data, keys.dims], [x.data, x.data, [1, 1, 1, 8]]);
});
