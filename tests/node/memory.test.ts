// In a process of its own, since room that other tests have left in the wasm would hide a leak.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { InferenceSession } from 'lowtorch';
import { feedsOf } from '../support/cases.ts';
import { convnet } from '../support/fixtures.ts';
import { graph, node, onnx, value, zeros } from '../support/onnx-file.ts';
import { watchMemory } from '../support/shared-memory.ts';

const pages = watchMemory();

test("released sessions leave the wasm's memory as it was, and held ones grow it", async () => {
  const feeds = feedsOf(JSON.parse(readFileSync(`${convnet}.json`, 'utf8')));
  async function pagesAfter(cycles: number, end: (session: InferenceSession) => unknown): Promise<number> {
    for (let done = 0; done < cycles; done++) {
      const session = await InferenceSession.create(convnet, { threads: 1 });
      await session.run(feeds);
      await end(session);
    }
    return pages();
  }

  const settled = await pagesAfter(100, (session) => session.release());
  assert.equal(await pagesAfter(900, (session) => session.release()), settled);
  const held: InferenceSession[] = [];
  const grown = await pagesAfter(100, (session) => held.push(session));
  assert.ok(grown > settled, `${grown} pages, after ${settled}`);
});

test('sessions that are dropped without a release are freed, though nobody asks for a collection', async () => {
  const length = 2 ** 19;
  const model = onnx(graph([node('Add', ['x', 'w'], 'y')], [value('x', [length])], ['y'], [zeros('w', length)]));
  for (let count = 0; count < 1000; count++) await InferenceSession.create(model, { threads: 1 });
  // They hold 2 GB together.
  assert.ok(pages() * 2 ** 16 < 400e6, `${pages()} pages`);
});
