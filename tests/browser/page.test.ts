import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, type TestContext, test } from 'node:test';
import { InferenceSession } from 'lowtorch';
import type { Page } from 'playwright-core';
import { root } from '../../scripts/setup/shell.ts';
import { checkModel } from '../support/cases.ts';
import { launch } from '../support/chromium.ts';
import { convnet, fixtures } from '../support/fixtures.ts';
import { serve } from '../support/server.ts';

// The page is served under /dist/, which shows that it works under any path.
const server = await serve(join(root, 'www'));
const browser = await launch();
after(async () => {
  await browser.close();
  server.close();
});

async function openPage(t: TestContext): Promise<Page> {
  const page = await browser.newPage();
  const problems: string[] = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('request', (request) => request.url().includes(server.url) || problems.push(request.url()));
  t.after(() => assert.deepEqual(problems, []));
  await page.goto(`${server.url}dist/`);
  return page;
}

/** A drop as the browser delivers one from the desktop. */
async function drop(page: Page, path: string): Promise<void> {
  const devtools = await page.context().newCDPSession(page);
  const data = { items: [], files: [path], dragOperationsMask: 1 };
  for (const type of ['dragEnter', 'dragOver', 'drop'] as const) {
    await devtools.send('Input.dispatchDragEvent', { type, x: 640, y: 40, data });
  }
}

const pick = (page: Page, path: string) => page.locator('input[type=file]').first().setInputFiles(path);
const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true }).innerText();
const downloadButton = (page: Page) => page.getByRole('button', { name: /^Download/ }).first();

async function run(page: Page): Promise<string> {
  await page.getByRole('button', { name: /^Run/ }).click();
  await page.getByText(/Ran in [\d.]+ ms/).waitFor();
  return region(page, 'Try it');
}

test('a dropped model is described, downloaded and run', async (t) => {
  const page = await openPage(t);
  await drop(page, convnet);
  const box = await downloadButton(page).boundingBox();
  assert.ok(box && box.y + box.height <= (page.viewportSize()?.height ?? 0), 'the Download button is in view');
  assert.match(await region(page, 'Inputs'), /x\s+float32\s+\w+ × 3 × 8 × 8/);
  assert.match(await region(page, 'Outputs'), /float32\s+\w+ × 5/);
  assert.match(await region(page, 'Operators in the file'), /aten::conv2d 1/);
  assert.match(await region(page, 'Operators after conversion'), /Conv 1/);

  const [download] = await Promise.all([page.waitForEvent('download'), downloadButton(page).click()]);
  assert.equal(download.suggestedFilename(), 'convnet.onnx');
  await checkModel(await download.path(), [JSON.parse(readFileSync(`${convnet}.json`, 'utf8'))]);

  const session = await InferenceSession.create(convnet);
  const [want] = Object.values(await session.run(await session.exampleInputs()));
  const shown = (await run(page)).match(/2 × 5\s+(.*), …/)?.[1]?.split(', ');
  assert.equal(shown?.length, 6);
  for (const [index, text] of shown.entries()) assert.ok(Math.abs(Number(text) - Number(want?.data[index])) < 1e-3);
});

test('an unsupported model shows what is missing, and the next file works', async (t) => {
  const page = await openPage(t);
  await pick(page, join(fixtures, 'api/unsupported.pt2'));
  assert.match(await page.getByRole('alert').innerText(), /fixture::warp.*encoder\.1.*fixture::weft/s);
  assert.match(await region(page, 'Operators in the file'), /fixture::warp 1, unsupported/);
  assert.equal(await downloadButton(page).count(), 0);
  await pick(page, convnet);
  await downloadButton(page).waitFor();
  assert.equal(await page.getByRole('alert').count(), 0);
});

test("a model's names are shown as text", async (t) => {
  const page = await openPage(t);
  await pick(page, join(fixtures, 'api/markup.pt2'));
  assert.match(await run(page), /<img src=x onerror=alert\(1\)>.*2\.500, -3\.000, 1\.250/s);
  assert.match(await region(page, 'Outputs'), /<img src=x/);
  assert.equal(await page.locator('img').count(), 0);
});
