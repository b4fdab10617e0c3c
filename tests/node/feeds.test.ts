// Large feeds go into buffers that earlier runs have left behind.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { InferenceSession, Tensor } from 'lowtorch';
import { graph, integerAttribute, node, onnx, TYPES, value } from '../support/onnx-file.ts';
import { refused, rejection } from '../support/refusals.ts';

const LARGE = 20_000;

/** One output is as long as its feeds, one is a feed itself, and one is longer than its feed. */
const MODEL = onnx(
  graph(
    [
      node('Sub', ['a', 'b'], 'difference'),
      node('Identity', ['b'], 'same'),
      node('Cast', ['flags'], 'counts', integerAttribute('to', TYPES.int32)),
    ],
    [value('a', ['n']), value('b', ['n']), value('flags', ['m'], TYPES.bool)],
    ['difference', 'same', 'counts'],
  ),
);

/** No two seeds give the same values. An odd seed has true flags other than 1. */
function example(seed: number, length: number, flagCount = length) {
  // A view at an odd offset, which no copy may take for aligned.
  const a = Float32Array.from({ length: length + 1 }, (_, at) => at * seed).subarray(1);
  const b = Float32Array.from({ length }, (_, at) => (at % 7) + seed);
  const flags = Uint8Array.from({ length: flagCount }, (_, at) => (at + seed) % (seed % 2 ? 5 : 2));
  return {
    feeds: { a: new Tensor(a), b: new Tensor(b), flags: new Tensor('bool', flags) },
    wanted: {
      difference: new Tensor(a.map((value, at) => value - (b[at] as number))),
      same: new Tensor(b.slice()),
      counts: new Tensor(Int32Array.from(flags, Math.sign)),
    },
  };
}

function spoil(feeds: Record<string, Tensor<'float32' | 'bool'>>): void {
  for (const { data } of Object.values(feeds)) data.fill(9);
}

for (const worker of [true, false]) {
  describe(`worker: ${worker}`, () => {
    test('each run sees its own feeds as their sizes change, and later runs leave its outputs alone', async () => {
      const session = await InferenceSession.create(MODEL, { worker });
      const lengths = [LARGE, LARGE, LARGE, LARGE - 3, LARGE + 9, 5, 0, LARGE, 3 * LARGE, 2 * LARGE, 2 * LARGE];
      const results = [];
      for (const [index, length] of lengths.entries()) {
        const { feeds, wanted } = example(index + 1, length, lengths.at(-index));
        const running = session.run(feeds);
        spoil(feeds);
        results.push({ got: await running, wanted });
      }
      for (const { got, wanted } of results) assert.deepEqual(got, wanted);
    });

    test('runs that overlap, fail or are aborted do not disturb the feeds of others', async () => {
      const session = await InferenceSession.create(MODEL, { worker });
      const check = async (seed: number) => {
        const { feeds, wanted } = example(seed, LARGE);
        const running = session.run(feeds);
        spoil(feeds);
        assert.deepEqual(await running, wanted);
      };
      await check(1);
      await Promise.all([2, 3, 4].map(check));
      const { feeds } = example(5, LARGE);
      await refused(session.run({ a: feeds.a }), 'INVALID_INPUT', 'missing');
      await check(6);
      const controller = new AbortController();
      const aborted = rejection(session.run(feeds, { signal: controller.signal }));
      controller.abort();
      assert.equal(await aborted, controller.signal.reason);
      await check(7);
      await Promise.all([session.profile(feeds), check(8)]);
      await check(9);
    });
  });
}
