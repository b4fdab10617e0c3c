// In a process of its own, since room that other tests have left in the wasm would hide a leak.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { test } from 'node:test';
import workers from 'node:worker_threads';
import { InferenceSession } from 'lowtorch';
import { feedsOf } from '../support/cases.ts';
import { convnet } from '../support/fixtures.ts';

const SHARE_MEMORY = `import { workerData } from 'node:worker_threads';
WebAssembly.Memory = class extends WebAssembly.Memory {
  constructor(limits) {
    super(limits);
    workerData.postMessage(this);
  }
};`;

/** Makes the next worker share the memory that it creates. Gives a function that tells its size in pages. */
function watchMemory(): () => number {
  const { port1, port2 } = new workers.MessageChannel();
  workers.Worker = class extends workers.Worker {
    constructor(script: URL) {
      const execArgv = ['--import', `data:text/javascript,${encodeURIComponent(SHARE_MEMORY)}`];
      super(script, { execArgv, workerData: port2, transferList: [port2] });
    }
  };
  syncBuiltinESMExports();
  let memory: WebAssembly.Memory;
  return () => {
    memory ??= workers.receiveMessageOnPort(port1)?.message;
    return memory.grow(0);
  };
}

test("released sessions leave the wasm's memory as it was, and held ones grow it", async () => {
  const pages = watchMemory();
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
