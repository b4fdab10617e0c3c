import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import type { Page } from 'puppeteer-core';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { root } from '../../scripts/setup/shell.ts';
import { checkModel } from '../support/cases.ts';
import { shown, startFirefox } from '../support/firefox.ts';
import { convnet, fixtures } from '../support/fixtures.ts';
import { serveWith } from '../support/server.ts';

const { openPage, takeDownload } = await startFirefox();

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

for (const isIsolated of [false, true]) {
  test(`Firefox converts and runs a model, ${isIsolated ? 'with' : 'without'} isolation`, {
    timeout: 120_000,
  }, async (t) => {
    const server = await serveWith(isIsolated ? ISOLATION_HEADERS : {}, [join(root, 'www/dist')]);
    t.after(server.close);
    const page = await openPage(t, server.url);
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
  });
}
