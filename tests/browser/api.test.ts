import { after, before, describe, test } from 'node:test';
import { VARIANTS } from '../../scripts/build/wasm.ts';
import { openHarness } from '../support/chromium.ts';
import * as contract from '../support/contract.ts';
import { fixtures, samples } from '../support/fixtures.ts';

const harness = await openHarness<typeof contract>(new URL('../support/contract.ts', import.meta.url), fixtures);
after(harness.close);

for (const variant of VARIANTS) {
  describe(`Chromium, ${variant} SIMD`, () => {
    let page: Awaited<ReturnType<typeof harness.openPage>>;
    before(async () => {
      page = await harness.openPage(variant);
    });
    for (const name of Object.keys(contract.CONTRACT)) test(name, () => page.call('checkContract', name, harness.url));
    for (const path of samples) test(`${path} matches PyTorch`, () => page.call('checkFixture', harness.url + path));
    test('after a crash, older sessions fail clearly and the next call works', async () => {
      // The wasm reads the clock in every job, so this unwinds through its frames as a trap does.
      for (const [thrown, code] of [
        ['new Error("a planted fault")', 'INTERNAL'],
        ['new WebAssembly.RuntimeError("unreachable")', 'LIMIT'],
      ]) {
        await page.call('openBeforeCrash', harness.url);
        await page.page
          .workers()[0]
          ?.evaluate(`void (performance.now = () => { delete performance.now; throw ${thrown}; })`);
        await page.call('checkCrash', harness.url, code);
      }
    });
    test('only this variant was downloaded', () => page.close());
  });
}

const OBSTACLES = {
  'Worker is not defined': 'delete globalThis.Worker',
  'the content security policy forbids workers': `document.head.append(
    Object.assign(document.createElement('meta'), { httpEquiv: 'Content-Security-Policy', content: "worker-src 'none'" }),
  )`,
};
for (const [name, obstacle] of Object.entries(OBSTACLES)) {
  test(`where ${name}, every call runs on the calling thread`, async () => {
    const tab = await harness.openPage('relaxed');
    await tab.page.evaluate(obstacle);
    await tab.call('checkWithoutWorkers', harness.url);
    await tab.close();
  });
}
