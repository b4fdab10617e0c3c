import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert, InferenceSession, inspect, Tensor, verify } from 'lowtorch';
import * as ort from 'onnxruntime-web';
import { fixtures } from '../support/fixtures.ts';
import { fields, graph, integerAttribute, node, onnx, value } from '../support/onnx-file.ts';
import { refused } from '../support/refusals.ts';

/** A product with the identity gives the weights as they are stored. */
const identity = (size: number) => Float32Array.from({ length: size * size }, (_, at) => Number(at % (size + 1) === 0));

/** Blocks and columns differ widely in size, so a scale in the wrong place shows. */
const sizeAt = (row: number, col: number) => 10 ** (((row >> 5) % 3) - (col % 4));
const weightAt = (row: number, col: number) => Math.sin(row * 7.3 + col * 1.9) * sizeAt(row, col);

function linear(rows: number, cols: number, isTransposed: boolean): Buffer {
  const dims = isTransposed ? [cols, rows] : [rows, cols];
  const element = (_, at: number) =>
    isTransposed ? weightAt(at % rows, Math.floor(at / rows)) : weightAt(Math.floor(at / cols), at % cols);
  const data = Buffer.from(Float32Array.from({ length: rows * cols }, element).buffer);
  const weight = Buffer.concat([...dims.map((size) => fields({ 1: size })), fields({ 2: 1, 8: 'w', 9: data })]);
  const product = isTransposed
    ? node('Gemm', ['x', 'w'], 'y', integerAttribute('transB', 1))
    : node('MatMul', ['x', 'w'], 'y');
  return onnx(graph([product], [value('x', ['rows', rows])], ['y'], [weight]));
}

// The largest streams in several pieces, and odd sizes end within a byte and within a block.
for (const [rows, cols] of [
  [64, 40],
  [77, 33],
  [333, 1001],
]) {
  for (const isTransposed of [false, true]) {
    test(`each of ${rows} by ${cols} weights is within a step, here and in onnxruntime (transposed: ${isTransposed})`, async () => {
      const { onnx, report } = await convert(linear(rows, cols, isTransposed), { weights: 'int4' });
      assert.deepEqual([report.opset, report.weights.count], [21, 1]);
      assert.ok(onnx.size < 0.19 * 4 * rows * cols + 600, `${onnx.size}`);
      const { y } = await (await InferenceSession.create(onnx)).run({ x: new Tensor(identity(rows), [rows, rows]) });
      const peer = await ort.InferenceSession.create(await onnx.arrayBuffer(), { graphOptimizationLevel: 'disabled' });
      assert.deepEqual((await peer.run({ x: new ort.Tensor(identity(rows), [rows, rows]) })).y.data, y.data);
      for (const [at, stored] of (y.data as Float32Array).entries()) {
        const [row, col] = [Math.floor(at / cols), at % cols];
        assert.ok(Math.abs(stored - weightAt(row, col)) < (2 / 15) * sizeAt(row, col), `${stored} at ${row}, ${col}`);
      }
    });
  }
}

test('layers with under 32 inputs get 8 bits, and verify allows for the rounding', async () => {
  const mixed = join(fixtures, 'shrinking/mixed.pt2');
  const { onnx } = await convert(mixed, { weights: 'int4' });
  const stored = (await inspect(onnx)).weights;
  assert.deepEqual(
    stored.filter(({ type }) => type === 'uint4').map(({ name }) => name),
    ['head.weight.int4', 'head.weight.zero_point'],
  );
  assert.equal(stored.filter(({ type }) => type === 'int8').length, 9);
  assert.ok((await verify(mixed, { onnx, weights: 'int4' })).matches);
  assert.ok(!(await verify(mixed, { onnx })).matches);
});

test('a model of 16-bit floats keeps its types', async () => {
  const { report } = await convert(join(fixtures, 'shrinking/halves.pt2'), { weights: 'int4', opset: 23 });
  assert.deepEqual([report.opset, report.weights.count, report.outputs[0].type], [23, 1, 'float16']);
  assert.ok(report.weights.errors[0].cosine > 0.99);
});

test("activations are rounded to 8 bits only with onnxruntime's setting for that", async () => {
  const { onnx } = await convert(linear(64, 40, false), { weights: 'int4' });
  // The second value is far below a step of the first.
  const x = new Tensor(
    Float32Array.from({ length: 64 }, (_, at) => [1, 0.001][at] ?? 0),
    [1, 64],
  );
  const product = async (options) => [...(await (await InferenceSession.create(onnx, options)).run({ x })).y.data];
  const { y } = await (await InferenceSession.create(onnx)).run({ x: new Tensor(identity(64), [64, 64]) });
  const distance = (got, share) => Math.hypot(...got.map((own, col) => own - y.data[col] - share * y.data[40 + col]));
  assert.ok(distance(await product({}), 0.001) < 1e-6);
  assert.ok(distance(await product({ extra: { session: { qdq_matmulnbits_accuracy_level: '4' } } }), 0) < 1e-6);
});

test('an opset without four bits is refused', async () => {
  await refused(convert(linear(64, 40, false), { weights: 'int4', opset: 20 }), 'OPSET_TOO_LOW', 'opset 21', 'int8');
});
