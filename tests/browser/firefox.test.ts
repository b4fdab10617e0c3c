// Playwright needs a Firefox of its own making. Puppeteer drives a stock one, over WebDriver BiDi.

import assert from 'node:assert/strict';
import { readFileSync, rmSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { after, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { launch, type Page } from 'puppeteer-core';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { setUpFirefox } from '../../scripts/setup/firefox.ts';
import { root } from '../../scripts/setup/shell.ts';
import { checkModel } from '../support/cases.ts';
import { convnet, fixtures, temporaryFolder } from '../support/fixtures.ts';
import { serveWith } from '../support/server.ts';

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

const downloads = temporaryFolder();
const browser = await launch({
  browser: 'firefox',
  executablePath: setUpFirefox(),
  extraPrefsFirefox: { ...WITHOUT_NETWORK, 'browser.download.folderList': 2, 'browser.download.dir': downloads },
});
after(() => browser.close());

/** BiDi cannot drag from the desktop, so the page makes the event. */
function drop(page: Page, path: string): Promise<void> {
  const dispatch = (name: string, bytes: number[]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true }));
  };
  return page.evaluate(dispatch, basename(path), [...readFileSync(path)]);
}

const click = (page: Page, text: string) =>
  page.locator(`::-p-xpath(//button[starts-with(normalize-space(), "${text}")])`).click();

/** The page's text, once it holds `text`. */
async function shown(page: Page, text: string): Promise<string> {
  await page.waitForFunction((text) => document.body.textContent.includes(text), {}, text);
  return page.evaluate(() => document.body.textContent);
}

/** Firefox makes an empty file first, and then moves the finished download over it. */
async function takeDownload(name: string, signal: AbortSignal): Promise<Buffer> {
  const path = join(downloads, name);
  while (!statSync(path, { throwIfNoEntry: false })?.size) await setTimeout(20, undefined, { signal });
  const bytes = readFileSync(path);
  rmSync(path);
  return bytes;
}

for (const isIsolated of [false, true]) {
  test(`Firefox converts and runs a model, ${isIsolated ? 'with' : 'without'} isolation`, {
    timeout: 120_000,
  }, async (t) => {
    const server = await serveWith(isIsolated ? ISOLATION_HEADERS : {}, [join(root, 'www/dist')]);
    t.after(server.close);
    const page = await browser.newPage();
    const problems: unknown[] = [];
    page.on('pageerror', (error) => problems.push(error));
    await page.goto(server.url);
    await click(page, 'Draw one for me');
    await shown(page, 'Looks like 3');

    await drop(page, convnet);
    await click(page, 'Graph');
    await page.waitForSelector('.graph-canvas ::-p-text(features)');
    await click(page, 'Download');
    await checkModel(await takeDownload('convnet.onnx', t.signal), [
      JSON.parse(readFileSync(`${convnet}.json`, 'utf8')),
    ]);

    await (await page.$('input[type=file]'))?.uploadFile(join(fixtures, 'api/markup.pt2'));
    await shown(page, 'markup.pt2');
    await click(page, 'Try it');
    await click(page, 'Run');
    const text = await shown(page, 'Ran in');
    assert.match(text, /2\.5.*[-−]3.*1\.25/s);
    assert.match(text, isIsolated && availableParallelism() > 1 ? /on \d+ threads/ : /on 1 thread\b/);
    assert.deepEqual(problems, []);
    await page.close();
  });
}
