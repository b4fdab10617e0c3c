import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import axe from 'axe-core';
import type { Page } from 'playwright-core';
import { fixtures } from '../support/fixtures.ts';
import { openTab, pick, servePage } from '../support/page.ts';
import { serveSite } from '../support/preview.ts';

const { openPage, browser } = await servePage(fixtures);
const embed = await serveSite(browser);
const CONVNET = 'samples/torch-2.16/convnet.pt2';
const PHONE = { width: 375, height: 700 };
const DESKTOP = { width: 1280, height: 720 };

/** What is wrong with the present state: in the light theme on a desktop, and in the dark theme on a phone. */
async function faultsOf(page: Page, state: string): Promise<string[]> {
  await page.locator('progress:visible').first().waitFor({ state: 'hidden' });
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(axe.source);
  const faults: string[] = [];
  for (const [colorScheme, viewport] of [
    ['dark', PHONE],
    ['light', DESKTOP],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    // Preloading would fetch the style sheets again, which the policy may forbid.
    const { violations } = await page.evaluate<axe.AxeResults>(
      `axe.run({ resultTypes: ['violations'], preload: false })`,
    );
    for (const { id, impact, nodes } of violations) {
      if (impact === 'serious' || impact === 'critical')
        faults.push(`${state}, ${colorScheme}: ${id} at ${nodes[0]?.html}`);
    }
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    if (width > viewport.width) faults.push(`${state} is ${width} px wide at ${viewport.width} px`);
  }
  return faults;
}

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
