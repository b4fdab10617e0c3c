import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import type { Page } from 'playwright-core';
import { faultsOf } from '../support/accessibility.ts';
import { fixtures } from '../support/fixtures.ts';
import { openTab, pick, servePage } from '../support/page.ts';
import { serveSite } from '../support/preview.ts';

const { openPage, browser } = await servePage(fixtures);
const embed = await serveSite(browser);
const CONVNET = 'samples/torch-2.16/convnet.pt2';

async function faultsOfTabs(page: Page, names: string[]): Promise<string[]> {
  const faults: string[] = [];
  for (const name of names) {
    const panel = await openTab(page, name);
    if (name === 'Graph') await panel.locator('svg').getByText('features').first().waitFor();
    if (name === 'Try it') {
      await panel.getByRole('button', { name: /^Run/ }).click();
      await panel.getByText(/Ran in/).waitFor();
    }
    faults.push(...(await faultsOf(page, name)));
  }
  assert.deepEqual(await page.getByRole('tab').allInnerTexts(), names);
  return faults;
}

test('the first screen and an error are accessible, and fit a phone', async (t) => {
  const page = await openPage(t);
  await page.getByRole('button', { name: 'Draw one for me' }).click();
  await page.getByText('Looks like').waitFor();
  assert.deepEqual(await faultsOf(page, 'The first screen'), []);
  await pick(page, join(fixtures, 'api/unsupported.pt2'));
  await page.getByRole('alert').waitFor();
  assert.deepEqual(await faultsOf(page, 'An error'), []);
});

test('so is every tab of the page', async (t) => {
  const page = await openPage(t, `?model=/${CONVNET}`);
  assert.deepEqual(await faultsOfTabs(page, ['Overview', 'Graph', 'Weights', 'Convert', 'Try it']), []);
});

test('so is every tab of a preview, and its error', async (t) => {
  const previews = [CONVNET, 'missing.pt2'].map((src) => `<lowtorch-preview src="${src}"></lowtorch-preview>`);
  const page = await embed(t, previews.join(''));
  await page.getByRole('alert').waitFor();
  assert.deepEqual(await faultsOfTabs(page, ['Overview', 'Graph', 'Try it']), []);
});
