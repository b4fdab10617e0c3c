// Every comparison with PyTorch rests on `assertMatches`, so it must be able to fail.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { valuesOf } from '../../pkg/src/cli/values.ts';
import { assertMatches, type Recorded } from '../support/cases.ts';

const want: Recorded = { name: 'y', dtype: 'float32', shape: [4], data: [0, 10, -100, 'NaN'] };

test('floats may differ by a thousandth of their size plus the median size', () => {
  assertMatches([{ ...want, data: [0.0099, 10.0199, -100.109, Number.NaN] }], [want]);
  const changes: Partial<Recorded>[] = [
    { data: [0.0102, 10, -100, Number.NaN] },
    { data: [0, 10, -100.111, Number.NaN] },
    { data: [Number.NaN, 10, -100, Number.NaN] },
    { data: [0, 10, -100, 0] },
    { shape: [2, 2] },
    { dtype: 'float64' },
    { name: 'z' },
  ];
  for (const change of changes) assert.throws(() => assertMatches([{ ...want, ...change }], [want]));
  assert.throws(() => assertMatches([], [want]));
});

test('integers must be equal', () => {
  const integers: Recorded = { dtype: 'int64', shape: [1], data: [100000] };
  assertMatches([{ ...integers, data: [100000n] }], [integers]);
  assert.throws(() => assertMatches([{ ...integers, data: [100001n] }], [integers]));
});

test('16-bit floats are decoded', () => {
  const half = valuesOf({ type: 'float16', data: new Uint16Array([0x3e00, 0x0001, 0xfbff, 0x7c00, 0x7e00]) });
  assert.deepEqual(half, [1.5, 2 ** -24, -65504, Number.POSITIVE_INFINITY, Number.NaN]);
  assert.deepEqual(valuesOf({ type: 'bfloat16', data: new Uint16Array([0xbfc0, 0x0001]) }), [-1.5, 2 ** -133]);
});

test('an output with a spread matches by its distance', () => {
  const spread: Recorded = { dtype: 'float32', shape: [2], data: [1, 1], spread: 1 };
  assertMatches([{ ...spread, data: [2, 2] }], [spread]);
  assert.throws(() => assertMatches([{ ...spread, data: [2, 2.2] }], [spread]));
  assert.throws(() => assertMatches([{ ...spread, data: [1, Number.NaN] }], [spread]));
});
