import assert from 'node:assert/strict';
import { test } from 'node:test';
import { InferenceSession, Tensor } from 'lowtorch';
import { graph, integerAttribute, node, onnx, value } from '../support/onnx-file.ts';
import { refused } from '../support/refusals.ts';

/** A cache of two heads, each with a number for each position. */
const appending = onnx(
  graph(
    [node('Concat', ['past', 'x'], 'present', integerAttribute('axis', 1)), node('Neg', ['present'], 'negated')],
    [value('past', [2, 'held', 1]), value('x', [2, 'added', 1])],
    ['present', 'negated'],
  ),
);
const negating = onnx(graph([node('Neg', ['x'], 'y')], [value('x', [2, 'length', 1])], ['y']));

const heads = (...first: number[]) => [...first, ...first.map((own) => own + 0.5)];
const positions = (...first: number[]) => new Tensor('float32', heads(...first), [2, first.length, 1]);
const valuesOf = async (tensor: Tensor) => [...(await tensor.getData())];

for (const worker of [true, false]) {
  const create = (preferredOutputLocation, model = appending) =>
    InferenceSession.create(model, { worker, preferredOutputLocation });

  test(`a cache grows in the engine, and each of its lengths stays valid (worker: ${worker})`, async () => {
    const session = await create({ present: 'engine' });
    const caches = [positions()];
    // So many positions outgrow the first buffer.
    const texts = [[1, 2, 3], [4], [5], Array(3000).fill(6), [7]];
    for (const [index, text] of texts.entries()) {
      const { present, negated } = await session.run({ past: caches[index], x: positions(...text) });
      assert.deepEqual([present.location, negated.location], ['engine', 'cpu']);
      assert.deepEqual(
        [...negated.data],
        heads(...texts.slice(0, index + 1).flat()).map((own) => -own),
      );
      caches.push(present);
    }
    const branch = await session.run({ past: caches[2], x: positions(9) });
    assert.deepEqual(await valuesOf(branch.present), heads(1, 2, 3, 4, 9));
    await session.release();
    for (const [index, cache] of caches.entries()) {
      const text = texts.slice(0, index).flat();
      assert.ok(cache instanceof Tensor);
      assert.deepEqual([cache.dims, cache.size], [[2, text.length, 1], 2 * text.length]);
      assert.deepEqual(await valuesOf(cache), heads(...text));
    }
  });

  test(`a tensor in the engine feeds any input of any session (worker: ${worker})`, async () => {
    const session = await create('engine');
    const { present, negated } = await session.run({ past: positions(1, 2), x: positions(3) });
    const swapped = await session.run({ past: negated, x: present });
    assert.deepEqual(await valuesOf(swapped.present), [-1, -2, -3, 1, 2, 3, -1.5, -2.5, -3.5, 1.5, 2.5, 3.5]);
    const { y } = await (await create(undefined, negating)).run({ x: present });
    assert.deepEqual([...y.data], await valuesOf(negated));

    const elsewhere = await InferenceSession.create(negating, { worker: !worker });
    await refused(elsewhere.run({ x: present }), 'INVALID_INPUT', '"x"', 'getData(true)');
    await present.getData(true);
    assert.equal(present.location, 'cpu');
    assert.deepEqual((await elsewhere.run({ x: present })).y, y);
  });

  test(`disposing of a feed spares the runs that have it, and no later one (worker: ${worker})`, async () => {
    const session = await create('engine');
    const { present } = await session.run({ past: positions(1), x: positions(2) });
    assert.throws(() => present.data, { code: 'INVALID_INPUT', message: /getData/ });
    const runs = [3, 4].map((next) => session.run({ past: present, x: positions(next) }));
    const reading = present.getData();
    present.dispose();
    present.dispose();
    assert.equal(present.location, 'none');
    assert.deepEqual([...(await reading)], heads(1, 2));
    for (const [index, run] of runs.entries())
      assert.deepEqual(await valuesOf((await run).present), heads(1, 2, 3 + index));
    await refused(session.run({ past: present, x: positions(5) }), 'INVALID_INPUT', '"past"', 'disposed');
  });

  test(`a run that fails or is aborted leaves the cache as it was (worker: ${worker})`, async () => {
    const session = await create('engine');
    const { present } = await session.run({ past: positions(1), x: positions(2) });
    await refused(session.run({ past: present, x: new Tensor('float32', [1], [1, 1, 1]) }), 'INVALID_INPUT');
    const controller = new AbortController();
    const aborted = session.run({ past: present, x: positions(8) }, { signal: controller.signal });
    controller.abort();
    await assert.rejects(aborted, { name: 'AbortError' });
    const target = positions(0, 0, 0);
    const next = await session.run({ past: present, x: positions(3) }, { present: target, negated: null });
    assert.deepEqual([[...target.data], next.negated.location], [heads(1, 2, 3), 'engine']);
  });
}

test('a location or an output that does not exist is refused', async () => {
  const create = (preferredOutputLocation) => InferenceSession.create(appending, { preferredOutputLocation });
  await refused(create({ presents: 'engine' }), 'INVALID_INPUT', '"presents"', '"negated"');
  await refused(create('gpu-buffer'), 'UNSUPPORTED', 'gpu-buffer', "'engine'");
});
