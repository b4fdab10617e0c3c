// Watches the size of a page's wasm memory, which never shrinks.

import type { Page } from 'playwright-core';

const NOTE_MEMORIES = `globalThis.memories = [];
WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
  construct: (Memory, options) => (memories.push(new Memory(...options)), memories.at(-1)),
});`;

/** Gives a function that tells how many megabytes the page and its worker have. */
export async function watchMemory(page: Page): Promise<() => Promise<number>> {
  await page.evaluate(NOTE_MEMORIES);
  const worker = page.waitForEvent('worker').then(async (worker) => {
    await worker.evaluate(NOTE_MEMORIES);
    return worker;
  });
  worker.catch(() => {});
  const total = 'memories.reduce((sum, memory) => sum + memory.buffer.byteLength / 1e6, 0)';
  return async () => {
    const megabytes = (await page.evaluate<number>(total)) || (await (await worker).evaluate<number>(total));
    if (!megabytes) throw new Error('the memory was made before it could be watched');
    return megabytes;
  };
}
