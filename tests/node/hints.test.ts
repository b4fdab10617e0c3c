// What a file declares is a hint, and what it computes is the truth.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { convert, InferenceSession, Tensor } from 'lowtorch';
import { graph, graphAttribute, integerAttribute, node, onnx, TYPES, value, zeros } from '../support/onnx-file.ts';

const floats = (...values: number[]) => new Tensor('float32', values);
const flag = (isTrue: boolean) => new Tensor('bool', [isTrue], []);

async function results(file: Uint8Array, feeds: Record<string, Tensor>): Promise<number[]> {
  const session = await InferenceSession.create(file);
  return [...((await session.run(feeds)).y?.data as Float32Array)];
}

function branch(yes: Buffer, no: Buffer): Buffer {
  return node('If', ['flag'], 'y', graphAttribute('then_branch', yes), graphAttribute('else_branch', no));
}

test('nodes may be out of order, in subgraphs too', async () => {
  const yes = graph([node('Add', ['square', 'x'], 'sum'), node('Mul', ['negated', 'negated'], 'square')], [], ['sum']);
  const no = graph([node('Abs', ['x'], 'size')], [], ['size']);
  const inputs = [value('x', [2]), value('flag', [], TYPES.bool)];
  const file = onnx(graph([branch(yes, no), node('Neg', ['x'], 'negated')], inputs, ['y']));
  for (const source of [file, new Uint8Array(await (await convert(file)).onnx.arrayBuffer())]) {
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
  assert.deepEqual(await results(file, { a: floats(0), b: floats(1, 2, 3) }), [3, 4, 5]);
  const session = await InferenceSession.create(file);
  const shapes = [...session.inputMetadata, ...session.outputMetadata].map(({ shape }) => shape);
  assert.deepEqual(shapes, [['length'], ['length'], ['length']]);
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
