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
    test('only this variant was downloaded', () => page.close());
  });
}
