import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cast, InferenceSession, Tensor } from 'lowtorch';
import { readNpy, writeNpy } from 'lowtorch/numpy';
import { graph, integerAttribute, node, onnx, TYPES, value } from '../support/onnx-file.ts';

const casting = (from: number, to: number) =>
  InferenceSession.create(
    onnx(graph([node('Cast', ['x'], 'y', integerAttribute('to', to))], [value('x', ['n'], from)], ['y']), [], 25),
  );

test('int4 holds two values in a byte, the first in its low bits', async () => {
  const x = new Tensor('int4', Uint8Array.of(0x8f, 0x07), [3]);
  assert.deepEqual([x.size, [...cast(x, 'int8').data]], [3, [-1, -8, 7]]);
  assert.deepEqual(new Tensor('int4', [-1, -8, 7]), x);
  assert.deepEqual(cast(new Tensor('float32', [-1, 8, 7.5]), 'int4'), x);
  assert.deepEqual(readNpy(writeNpy(x)), new Tensor('int8', [-1, -8, 7]));
  assert.deepEqual((await (await casting(TYPES.float32, 22)).run({ x: cast(x, 'float32') })).y, x);
  assert.equal(x.cpuData, x.data);
  assert.throws(() => new Tensor('uint4', new Uint8Array(4), [4]), { message: /need 2 bytes of 2 values each/ });
  assert.throws(() => x.reshape([4]), { code: 'INVALID_INPUT' });
});

test('cast reads every code of each storage type as the engine does', async () => {
  const codes = {
    uint4: 21,
    int4: 22,
    uint2: 25,
    int2: 26,
    float4e2m1: 23,
    float8e4m3fn: 17,
    float8e4m3fnuz: 18,
    float8e5m2: 19,
    float8e5m2fnuz: 20,
  };
  for (const [type, code] of Object.entries(codes)) {
    const x = new Tensor(
      type as keyof typeof codes,
      new Uint8Array(256).map((_, byte) => byte),
    );
    const { y } = await (await casting(code, TYPES.float32)).run({ x });
    assert.deepEqual([...cast(x, 'float32').data], Array.from(y?.data as Float32Array), type);
  }
});

test('numbers are not rounded to the small floats', () => {
  assert.throws(() => new Tensor('float8e5m2', [1.5]), { code: 'UNSUPPORTED', message: /Give their bits/ });
  assert.throws(() => cast(new Tensor('float32', [1]), 'float4e2m1'), { code: 'UNSUPPORTED' });
});
