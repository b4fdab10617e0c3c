// No time is measured here. A run that waited for its neighbour would end after it.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { InferenceSession, Tensor } from 'lowtorch';
import { squareModel, tinyModel } from '../support/neighbours.ts';
import { graph, node, onnx, value } from '../support/onnx-file.ts';

const ones = (size: number) => ({ x: new Tensor('float32', new Float32Array(size * size).fill(1), [size, size]) });
const SIZE = 3072;

for (const threads of [1, 2]) {
  test(`runs get past a large product on ${threads} thread(s), and all stay right`, async () => {
    const create = (model: Buffer) => InferenceSession.create(model, { threads });
    const [large, tiny, middling] = await Promise.all([
      create(squareModel('MatMul')),
      create(tinyModel()),
      create(squareModel('MatMul')),
    ]);
    let isOver = false;
    const product = large.run(ones(SIZE)).finally(() => {
      isOver = true;
    });
    for (let round = 0; round < 30; round++) {
      const { y } = await tiny.run({ x: new Tensor('float32', [1, 2, 3, round]) });
      assert.deepEqual([...(y?.data ?? [])], [2, 4, 6, 2 * round]);
    }
    const { y } = await middling.run(ones(200));
    assert.ok(y?.data.every((value: unknown) => value === 200));
    assert.ok(!isOver);
    assert.ok((await product).y?.data.every((value: unknown) => value === SIZE));
  });
}

test('aborting a run that has got past another, or that other, leaves the rest right', async () => {
  const create = () => InferenceSession.create(squareModel('MatMul'), { threads: 2 });
  const [outer, inner] = [await create(), await create()];
  for (const aborted of [0, 1]) {
    const sizes = [SIZE, 500];
    const runs = [outer, inner].map((session, index) =>
      session.run(ones(sizes[index] as number), { signal: index === aborted ? AbortSignal.timeout(25) : undefined }),
    );
    const { value } = (await Promise.allSettled(runs))[1 - aborted] as PromiseFulfilledResult<Record<string, Tensor>>;
    assert.ok(value.y?.data.every((sum: unknown) => sum === sizes[1 - aborted]));
  }
});

test('a session runs again at once after an abort, though a neighbour keeps the worker from hearing of it', async () => {
  const create = (model: Buffer) => InferenceSession.create(model, { threads: 1 });
  const chain = Array.from({ length: 2000 }, (_, index) =>
    node('MatMul', [index === 0 ? 'x' : `y${index - 1}`, 'x'], `y${index}`),
  );
  const pausing = await create(onnx(graph(chain, [value('x', ['n', 'n'])], ['y1999'])));
  const large = await create(squareModel('MatMul'));
  const stop = new AbortController();
  const aborted = pausing.run(ones(600), { signal: stop.signal });
  const product = large.run(ones(SIZE));
  await setTimeout(200);
  stop.abort();
  await assert.rejects(aborted, { name: 'AbortError' });
  assert.deepEqual([...((await pausing.run(ones(1))).y1999?.data ?? [])], [1]);
  assert.ok((await product).y?.data.every((sum: unknown) => sum === SIZE));
});
