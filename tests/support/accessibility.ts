import { join } from 'node:path';
import axe from 'axe-core';
import type { Page } from 'playwright-core';

/** A folder that gets a picture of each state, for a person to look at. */
const { SCREENSHOTS } = process.env;
const PHONE = { width: 375, height: 700 };
const DESKTOP = { width: 1280, height: 720 };

/** What is wrong with the present state: in the light theme on a desktop, and in the dark theme on a phone. */
export async function faultsOf(page: Page, state: string): Promise<string[]> {
  await page.locator('progress:visible').first().waitFor({ state: 'hidden' });
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(axe.source);
  const faults: string[] = [];
  for (const [colorScheme, viewport] of [
    ['dark', PHONE],
    ['light', DESKTOP],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${state}, ${colorScheme}.png`), fullPage: true });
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
