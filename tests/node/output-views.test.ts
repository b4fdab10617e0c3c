import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scoreDims, viewsOf } from '../../www/src/try/outputs/views.ts';

const logits = (dims: number[]) => ({ type: 'float32' as const, data: new Float32Array(), dims });

test('scores open as classes, also with the axes that pooling leaves', () => {
  for (const dims of [[7], [1, 7], [4, 7], [4, 7, 1, 1], [1, 5, 7]]) {
    assert.equal(viewsOf('logits', logits(dims), {}).best, 'classes', `${dims}`);
    assert.equal(scoreDims(logits(dims)).at(-1), 7);
  }
});

test('one score for each member of a batch is not ranked across the batch', () => {
  for (const dims of [[4, 1], [4, 1, 1, 1], [1, 1], [1], []]) {
    assert.deepEqual(viewsOf('logits', logits(dims), {}), { titles: { values: 'Values' }, best: 'values' }, `${dims}`);
  }
});
