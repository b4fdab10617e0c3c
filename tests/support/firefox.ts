// Playwright needs a Firefox of its own making. Puppeteer drives a stock one, over WebDriver BiDi.

import assert from 'node:assert/strict';
import { readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { after, type TestContext } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { launch, type Page } from 'puppeteer-core';
import { setUpFirefox } from '../../scripts/setup/firefox.ts';
import { temporaryFolder } from './fixtures.ts';

/** Firefox calls home for updates, lists and telemetry. The tests need only a loopback address, and no names. */
const WITHOUT_NETWORK = {
  'network.dns.disabled': true,
  'network.trr.mode': 5,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'app.normandy.enabled': false,
  'browser.region.update.enabled': false,
  'datareporting.policy.dataSubmissionEnabled': false,
  'dom.push.connection.enabled': false,
  'media.gmp-manager.updateEnabled': false,
};

export async function startFirefox() {
  const downloads = temporaryFolder();
  const browser = await launch({
    browser: 'firefox',
    executablePath: setUpFirefox(),
    extraPrefsFirefox: { ...WITHOUT_NETWORK, 'browser.download.folderList': 2, 'browser.download.dir': downloads },
  });
  after(() => browser.close());

  /** The test fails if the page throws. */
  async function openPage(t: TestContext, url: string): Promise<Page> {
    const page = await browser.newPage();
    const problems: unknown[] = [];
    page.on('pageerror', (error) => problems.push(error));
    t.after(async () => {
      await page.close();
      assert.deepEqual(problems, []);
    });
    await page.setViewport({ width: 1280, height: 1000 });
    await page.goto(url);
    return page;
  }

  /** Firefox makes an empty file first, and then moves the finished download over it. */
  async function takeDownload(name: string, signal: AbortSignal): Promise<Buffer> {
    const path = join(downloads, name);
    while (!statSync(path, { throwIfNoEntry: false })?.size) await setTimeout(20, undefined, { signal });
    const bytes = readFileSync(path);
    rmSync(path);
    return bytes;
  }

  return { openPage, takeDownload };
}

/** The page's text, once it holds `text`. */
export async function shown(page: Page, text: string): Promise<string> {
  await page.waitForFunction((text) => document.body.textContent.includes(text), {}, text);
  return page.evaluate(() => document.body.textContent);
}
