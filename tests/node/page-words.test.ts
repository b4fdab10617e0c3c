// The parts of the page that only turn text into other text.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { type ConvertOptions, convert, verify } from 'lowtorch';
import { sizesOf } from '../../www/src/convert/shapes.ts';
import { forPage } from '../../www/src/ui/messages.ts';
import { fixtures } from '../support/fixtures.ts';

test('a shape is read as people write it', () => {
  const image = [1, 3, 224, 224];
  for (const text of [
    '1 3 224 224',
    '1x3x224x224',
    '1 × 3 × 224 × 224',
    '[1,3,224,224]',
    '1*3*224*224',
    ' (1, 3, 224, 224,) ',
    'torch.Size([1, 3, 224, 224])',
    '1;3;224;224',
  ]) {
    assert.deepEqual(sizesOf(text), image, text);
  }
  for (const [text, sizes] of Object.entries({
    '(512)': [512],
    '()': [],
    Nx3x224x224: ['N', 3, 224, 224],
    batchx3x224x224: ['batch', 3, 224, 224],
    NxCxHxW: ['N', 'C', 'H', 'W'],
    'batch x 3': ['batch', 3],
    'batch max_len': ['batch', 'max_len'],
    box2: ['box2'],
    "('batch', None, -1, ?)": ['batch', '?', '?', '?'],
  })) {
    assert.deepEqual(sizesOf(text), sizes, text);
  }
  assert.deepEqual(sizesOf('4, min(2*s0 + 1, 512)', ['n', 'min(2*s0 + 1, 512)']), [4, 'min(2*s0 + 1, 512)']);
  for (const [text, cause] of [
    ['1.5', /not a size/],
    ['0', /empty/],
    ['-2', /not a size/],
    ['1, 3+', /neither/],
  ] as const) {
    assert.throws(() => sizesOf(text), cause);
  }
});

test("the library's errors reach the page without the names of options and flags", async () => {
  const read = (name: string) => readFileSync(join(fixtures, name));
  const failing: [string, ConvertOptions][] = [
    ['page/signature.pt', {}],
    ['page/signature.pt', { inputs: [{ type: 'float32', dims: [2] }] }],
    ['page/codec.pt', {}],
    ['api/external/model.onnx', {}],
    ['api/external/model.onnx', { externalData: [] }],
    ['api/unsupported.pt2', {}],
    ['api/finder.pt2', { opset: 8 }],
    ['deployment/bfloat16.pt2', { opset: 11 }],
    ['deployment/network.pt2', { method: 'other' }],
    ['deployment/network.pt2', { inputNames: ['a', 'b'] }],
    ['deployment/network.pt2', { outputNames: ['a', 'a', 'a'] }],
    ['deployment/network.pt2', { cutAt: ['nowhere'] }],
    ['deployment/network.pt2', { exclude: ['Conv', 'MatMul', 'Nonsense'] }],
    ['deployment/network.pt2', { exclude: ['Conv', 'MatMul'] }],
  ];
  const model = read('page/masked.pt2');
  const calls = [
    ...failing.map(
      ([name, options]) =>
        () =>
          convert(read(name), options),
    ),
    () => verify(model, { feeds: read('try/photo.png') }),
    () => verify(model, { feeds: read('try/row.npy') }),
    () => verify(model, { expected: read('shrinking/other.npz') }),
  ];
  for (const call of calls) {
    const message = forPage(
      await call().then(
        () => assert.fail('it succeeded'),
        ({ message }) => message,
      ),
    );
    assert.doesNotMatch(
      message,
      /\boptions?\b|--\w|`lowtorch|externalData|Names\b(?! of)|cutAt|\bexclude\b|\bfeeds\b|\binspect\b/,
    );
    assert.match(message, /^[A-Z"]|::/);
  }
});

test('a message that starts with a name keeps its case', () => {
  assert.deepEqual(['cat.tif is no image.', 'x takes 3.', 'the file is cut.'].map(forPage), [
    'cat.tif is no image.',
    'x takes 3.',
    'The file is cut.',
  ]);
});
