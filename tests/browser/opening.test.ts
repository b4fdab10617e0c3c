// What the page makes of the files and links that it is given.

import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { inspect } from 'lowtorch';
import type { Page } from 'playwright-core';
import { faultsOf } from '../support/accessibility.ts';
import { checkModel } from '../support/cases.ts';
import { convnet, fixtures, temporaryFolder } from '../support/fixtures.ts';
import { host } from '../support/host.ts';
import { fields, graph, node, onnx, value, vector } from '../support/onnx-file.ts';
import { downloadBy, drop, opened, openTab, pick, region, servePage } from '../support/page.ts';

const { openPage, server, browser } = await servePage(fixtures);
const download = (page: Page) => downloadBy(page.getByRole('button', { name: /^Download ONNX/ }).first());
const heading = (page: Page, name: string) => page.getByRole('heading', { name, exact: true }).waitFor();
const pair = (name: string, ...data: number[]) => [{ name, dtype: 'float32' as const, shape: [2], data }];

/** A folder with `y = x + w`, whose `w` is 10 and 20 in data/weights.bin. */
function folderWithSubfolder(): string {
  const folder = join(temporaryFolder(), 'adder');
  mkdirSync(join(folder, 'data'), { recursive: true });
  const place = fields({ 13: fields({ 1: 'location', 2: 'data/weights.bin' }) });
  const weight = Buffer.concat([vector('w', 2, { 14: 1 }), place]);
  const main = graph([node('Add', ['x', 'w'], 'y')], [value('x', [2])], [value('y', [2])], [weight]);
  writeFileSync(join(folder, 'model.onnx'), onnx(main));
  writeFileSync(join(folder, 'data/weights.bin'), Float32Array.of(10, 20));
  writeFileSync(join(folder, 'weights.bin'), Float32Array.of(-1, -1));
  writeFileSync(join(folder, 'config.json'), '{}');
  return folder;
}
const ADDED = [{ inputs: pair('x', 1, 2), outputs: pair('y', 11, 22) }];

test('a model without its weights names them, and later drops complete it', async (t) => {
  const page = await openPage(t);
  const path = (name: string) => join(fixtures, 'api/external', name);
  await drop(page, [path('model.onnx')]);
  await page.getByText(/Drop a, b too/).waitFor();
  assert.deepEqual(await page.getByRole('tab').allInnerTexts(), ['Overview', 'Graph']);
  assert.deepEqual(await faultsOf(page, 'Missing weights'), []);
  await drop(page, [path('a')]);
  await page.getByText(/Drop b too/).waitFor();
  await drop(page, [path('b')]);
  await checkModel((await download(page)).path, [{ inputs: pair('x', 1, 2), outputs: pair('y', 12, 26) }]);
  assert.equal(await page.getByRole('alert').count(), 0);
});

test('weights in a subfolder are found in a dropped or chosen folder, or among loose files', async (t) => {
  const folder = folderWithSubfolder();
  const ways = [
    (page: Page) => drop(page, [folder]),
    (page: Page) => page.getByLabel('Choose a folder').setInputFiles(folder),
    (page: Page) => drop(page, [join(folder, 'model.onnx'), join(folder, 'data')]),
    (page: Page) => drop(page, [join(folder, 'data/weights.bin'), join(folder, 'model.onnx')]),
  ];
  for (const give of ways) {
    const page = await openPage(t);
    await give(page);
    await checkModel((await download(page)).path, ADDED);
  }
});

test('of two models one opens and the other is offered, and files without a use are named', async (t) => {
  const notes = join(temporaryFolder(), 'notes.md');
  writeFileSync(notes, '# Notes');
  const page = await openPage(t);
  await drop(page, [notes, join(fixtures, 'api/counting.onnx'), convnet]);
  await heading(page, 'convnet.pt2');
  await page.getByText('Nothing here has a use for notes.md.').waitFor();
  await opened(page);
  assert.deepEqual(await faultsOf(page, 'Leftovers'), []);
  await page.getByRole('button', { name: 'Open counting.onnx' }).click();
  await heading(page, 'counting.onnx');
  await page.getByRole('button', { name: 'Open convnet.pt2' }).waitFor();
});

test('a checkpoint with its config.json opens on its weights, with a calm note', async (t) => {
  const page = await openPage(t);
  await drop(page, [join(fixtures, 'try/config.json'), join(fixtures, 'samples/not-models/state_dict.pth')]);
  await heading(page, 'state_dict.pth');
  await page.getByRole('tab', { name: 'Weights', selected: true }).waitFor();
  await region(page, 'Model').getByText('A checkpoint has weights').waitFor();
  assert.equal(await page.getByRole('alert').count(), 0);
  assert.deepEqual(await faultsOf(page, 'A checkpoint'), []);
});

test('only a model replaces a model, even one without a usual extension', async (t) => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'notes.pdf'), '%PDF');
  cpSync(join(fixtures, 'api/markup.pt2'), join(folder, 'download'));
  const page = await openPage(t);
  await drop(page, [convnet]);
  await (await openTab(page, 'Convert')).getByText('11', { exact: true }).click();
  await drop(page, [join(folder, 'notes.pdf')]);
  await page.getByText('Nothing here has a use for notes.pdf.').waitFor();
  assert.equal((await inspect((await download(page)).bytes)).opset, 11);
  await drop(page, [join(folder, 'download')]);
  await heading(page, 'download');
});

test('TorchScript without forward offers its methods', async (t) => {
  const page = await openPage(t);
  await pick(page, join(fixtures, 'page/codec.pt'));
  const methods = page.getByLabel('Choose a method');
  await methods.waitFor();
  assert.deepEqual(await methods.locator('option:enabled').allTextContents(), ['decode', 'encode']);
  assert.deepEqual(await faultsOf(page, 'Methods'), []);
  await methods.selectOption('decode');
  await page.getByRole('button', { name: 'Go to Convert' }).click();
  await page.getByLabel('Shape of code').fill('2');
  await page.keyboard.press('Enter');
  await checkModel((await download(page)).path, [{ inputs: pair('code', 5, 7), outputs: pair('output', 4, 6) }]);
  assert.match(await region(page, 'The same in JavaScript').innerText(), /method: "decode"/);
});

test('a link that fails gives its own cause, and can be tried again', async (t) => {
  const file = readFileSync(convnet);
  const cases = [
    [{ status: 404 }, /answered 404 Not Found\. Check the address\./],
    [{ status: 403 }, /answered 403 Forbidden\. If it needs a sign-in/],
    [{ dropsAfter: 100, ignoresRange: true }, /the connection broke again and again/],
    ['offline', /This device is offline/],
  ] as const;
  const check = async ([mishap, cause]: (typeof cases)[number]) => {
    let isBroken = true;
    const { url } = await host(t, file, { mishap: () => isBroken && mishap !== 'offline' && mishap });
    const page = await browser.newPage({ serviceWorkers: 'block' });
    t.after(() => page.close());
    if (mishap === 'offline')
      await page.route(url, (route) =>
        isBroken
          ? page
              .context()
              .setOffline(true)
              .then(() => route.abort())
          : route.continue(),
      );
    await page.goto(`${server.url}dist/?model=${url}`);
    const message = await page.getByRole('alert').innerText();
    assert.match(message, cause);
    assert.doesNotMatch(message, /CORS|option/);
    if (mishap === 'offline') assert.deepEqual(await faultsOf(page, 'A failed link'), []);
    isBroken = false;
    await page.context().setOffline(false);
    await page.getByRole('button', { name: 'Try again' }).click();
    assert.equal((await download(page)).name, 'model.onnx');
  };
  await Promise.all(cases.map(check));
});

test('Back leads to the first screen, and Forward to the model again', async (t) => {
  const page = await openPage(t);
  await drop(page, [join(fixtures, 'api/markup.pt2')]);
  await heading(page, 'markup.pt2');
  await drop(page, [convnet]);
  await heading(page, 'convnet.pt2');
  await page.goBack();
  await page.getByText('Drop a model here').waitFor();
  await page.goForward();
  assert.equal((await download(page)).name, 'convnet.onnx');
});
