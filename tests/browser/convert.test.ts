// The Convert tab: its form, its targets, and that a download is the file which the screen describes.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type TestContext, test } from 'node:test';
import { convert, InferenceSession, inspect, Tensor } from 'lowtorch';
import { writeNpz } from 'lowtorch/numpy';
import type { Locator, Page } from 'playwright-core';
import { faultsOf } from '../support/accessibility.ts';
import { checkModel } from '../support/cases.ts';
import { convnet, fixtures, temporaryFolder } from '../support/fixtures.ts';
import { downloadBy, drop, holdNextMessage, openTab, pick, region, servePage } from '../support/page.ts';

const { openPage, server } = await servePage(fixtures);
const downloads = (page: Page) => page.getByRole('button', { name: /^Download ONNX/ });
const download = async (page: Page) => (await downloadBy(downloads(page).first())).bytes;
const press = (scope: Locator, name: string) => scope.getByRole('button', { name, exact: true }).click();
const dimsIn = async (bytes: Buffer) => (await inspect(bytes)).inputs.map(({ dims }) => dims);

async function open(t: TestContext, ...fixtureNames: string[]) {
  const page = await openPage(t, '', { viewport: { width: 1280, height: 1400 } });
  await pick(page, ...fixtureNames.map((name) => join(fixtures, name)));
  return { page, panel: await openTab(page, 'Convert') };
}

function npz(name: string, tensors: Record<string, Tensor>): string {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, writeNpz(tensors));
  return path;
}

test('there is no download while the sizes on the screen are not those of the file', async (t) => {
  const { page, panel } = await open(t, 'page/masked.pt2');
  await downloads(page).first().waitFor();
  await panel.getByLabel('Shape of ids').fill('1, 128');
  await page.getByText('Apply or reset the input sizes to download.').waitFor();
  assert.equal(await downloads(page).count(), 0);
  assert.equal(await panel.getByLabel('Shape of mask').inputValue(), '1, 128');
  assert.deepEqual(await faultsOf(page, 'Sizes that are not applied'), []);

  const deliver = await holdNextMessage(page, "message.task?.kind === 'inspect'");
  await panel.getByLabel('Shape of ids').press('Enter');
  await panel.getByText('Checking').waitFor();
  assert.equal(await downloads(page).count(), 0);
  await press(panel, 'Cancel');
  await deliver();
  assert.equal(await downloads(page).count(), 0);

  await press(panel, 'Apply');
  assert.deepEqual(await dimsIn(await download(page)), [
    [1, 128],
    [1, 128],
  ]);
  await panel.getByLabel('Shape of mask').fill('rows, 7');
  await page.keyboard.press('Enter');
  assert.deepEqual(await dimsIn(await download(page)), [
    ['rows', 7],
    ['rows', 7],
  ]);
  await press(panel, 'Reset');
  assert.ok((await dimsIn(await download(page))).flat().every((size) => typeof size === 'string'));
});

test('a shape that cannot be meant says why', async (t) => {
  const { page, panel } = await open(t, 'page/masked.pt2');
  for (const [text, cause] of [
    ['1.5, 4', /For ids, 1\.5 is not a size/],
    ['0, 4', /a size of 0 would leave it empty/],
  ] as const) {
    await panel.getByLabel('Shape of ids').fill(text);
    await page.keyboard.press('Enter');
    assert.match(await panel.getByRole('alert').innerText(), cause);
    assert.equal(await downloads(page).count(), 0);
  }
  await panel.getByLabel('Shape of ids').fill('torch.Size([-1, 4])');
  await page.keyboard.press('Enter');
  assert.deepEqual(
    (await dimsIn(await download(page))).flat().map((size) => typeof size),
    ['string', 'number', 'string', 'number'],
  );
});

test("a scripted file's form follows its signature", async (t) => {
  const { page, panel } = await open(t, 'page/signature.pt');
  await panel.getByText('Fill in Input sizes below').waitFor();
  assert.doesNotMatch(await page.getByRole('main').innerText(), /blocked|--input|option/);
  const form = region(panel, 'Input sizes');
  await press(form, 'Add an item to extras');
  const labels = await form.getByRole('textbox').evaluateAll((all) => all.map((own) => own.ariaLabel));
  const tensors = ['x', 'pair.0', 'pair.1', 'extras.0', 'extras.1'];
  const [x, ...others] = tensors.map((name) => `Shape of ${name}`);
  assert.deepEqual(labels, [x, 'Value of sr', ...others, 'Shape of mask', 'Value of gain']);
  assert.equal(await form.getByLabel('Value of gain').inputValue(), '2.0');
  assert.deepEqual(await faultsOf(page, 'The form of a script'), []);

  for (const name of tensors) await form.getByLabel(`Shape of ${name}`).fill('(2)');
  await press(form, 'Apply');
  assert.match(await form.getByRole('alert').innerText(), /For sr, give a whole number/);
  await form.getByLabel('Value of sr').fill('10');
  await press(form, 'Apply');
  const session = await InferenceSession.create(await download(page));
  const feeds = session.inputNames.map((name, at) => [name, new Tensor('float32', [at + 1, 0])]);
  assert.equal(feeds.length, 5);
  const [y] = Object.values(await session.run(Object.fromEntries(feeds)));
  assert.deepEqual([...(y?.data ?? [])], [2 * (1 * 10 + 2 - 3 + 4 + 5), 0]);
});

test('where the model will run sets the options', async (t) => {
  const { page, panel } = await open(t, 'page/chooser.pt2');
  const hasNanNodes = async () => (await inspect(await download(page))).graph.nodes.length > 2;
  assert.ok(await hasNanNodes());
  await press(panel, 'OpenCV');
  assert.ok(!(await hasNanNodes()));
  await press(panel, 'OpenVINO');
  assert.ok(await hasNanNodes());

  await pick(page, convnet);
  await page.getByRole('heading', { name: 'convnet.pt2' }).waitFor();
  await press(await openTab(page, 'Convert'), 'An NPU');
  await panel.getByText('The toolchains of NPUs need fixed sizes.').waitFor();
  assert.deepEqual(await faultsOf(page, 'A target'), []);
  await press(panel, 'Fix the sizes');
  const bytes = await download(page);
  assert.deepEqual([(await inspect(bytes)).opset, await dimsIn(bytes)], [17, [[2, 3, 8, 8]]]);
  assert.match(
    await region(panel, 'The same in JavaScript').innerText(),
    /assumeFinite: true.*exclude: \["float64"\]/s,
  );
});

test('a dropped .npz goes to Verify, which says when shapes differ and when only ties have flipped', async (t) => {
  const { page, panel } = await open(t, 'page/chooser.pt2');
  const card = region(panel, 'Verify');
  await press(panel, 'int8');
  await panel.getByText('This saves').waitFor();
  await press(card, 'Verify the file');
  assert.match(await card.locator('.notice.warn').innerText(), /Rounding flips near ties/);
  assert.deepEqual(await faultsOf(page, 'Flipped ties'), []);

  await drop(page, [npz('outputs.npz', { scores: new Tensor('float32', new Float32Array(32), [2, 16]) })]);
  await card.getByText('outputs.npz').waitFor();
  assert.equal(await card.locator('.notice').count(), 0);
  await press(card, 'Verify the file');
  await card.getByText('The shapes differ: the file gives 64 × 16, and 2 × 16 was expected.').waitFor();
  assert.doesNotMatch(await card.innerText(), /Infinity|NaN/);
  assert.deepEqual(await faultsOf(page, 'Other shapes'), []);
});

test('the errors of smaller weights say what they were measured on, and can be measured on other inputs', async (t) => {
  const path = join(temporaryFolder(), 'chooser.onnx');
  writeFileSync(path, new Uint8Array(await (await convert(join(fixtures, 'page/chooser.pt2'))).onnx.arrayBuffer()));
  const page = await openPage(t);
  await pick(page, path);
  const card = region(await openTab(page, 'Convert'), 'Smaller weights');
  await press(card, 'int8');
  await card.getByText('the errors are on inputs of ones').waitFor();
  const zeros = npz('zeros.npz', { x: new Tensor('float32', new Float32Array(64 * 32), [64, 32]) });
  await card.getByLabel('Measure on your own').setInputFiles(zeros);
  await card.getByText('The errors are on the inputs of zeros.npz.').waitFor();
  assert.match(await card.getByRole('row', { name: /scores/ }).innerText(), /^scores\s+0\s+0\s+1\.00000$/);
  assert.deepEqual(await faultsOf(page, 'Measured weights'), []);
});

test('the snippet runs, for weights in other files and for a link', async (t) => {
  const folder = join(fixtures, 'api/external');
  const dropped = (await open(t, ...['model.onnx', 'a', 'b'].map((name) => `api/external/${name}`))).page;
  const linked = await openPage(t, `?model=${server.url}samples/torch-2.16/convnet.pt2`);
  process.chdir(folder);
  for (const [page, mention] of [
    [dropped, 'externalData: [{ path: "a"'],
    [linked, server.url],
  ] as const) {
    const bytes = await download(page);
    const code = await region(await openTab(page, 'Convert'), 'The same in JavaScript')
      .locator('pre')
      .innerText();
    assert.ok(code.includes(mention), code);
    const run = new Function('convert', `return (async () => { ${code.replace(/^import .*/, '')} return onnx; })()`);
    assert.deepEqual(Buffer.from(await (await run(convert)).arrayBuffer()), bytes);
  }
});

test('a file that the browser cannot hold is written into a real folder, and never over another', async (t) => {
  const page = await openPage(t);
  await page.evaluate(`{
    showDirectoryPicker = () => navigator.storage.getDirectory();
    // A browser without room fails when the last byte of the result is read.
    const { slice } = Blob.prototype;
    Blob.prototype.slice = function (...range) {
      return range[0] === -1 ? { arrayBuffer: () => Promise.reject(new Error('no room')) } : slice.apply(this, range);
    };
  }`);
  await pick(page, join(fixtures, 'shrinking/mixed.pt2'));
  assert.match(await page.getByRole('alert').innerText(), /Convert it into a folder\./);
  const main = page.getByRole('main');
  await press(main, 'Convert into a folder');
  await page.getByText('Saved mixed.onnx and mixed.onnx.data.').waitFor();
  const folder = temporaryFolder();
  for (const name of ['mixed.onnx', 'mixed.onnx.data']) {
    const bytes = await page.evaluate(async (name) => {
      const handle = await (await navigator.storage.getDirectory()).getFileHandle(name);
      return [...new Uint8Array(await (await handle.getFile()).arrayBuffer())];
    }, name);
    assert.ok(bytes.length > 0);
    writeFileSync(join(folder, name), Uint8Array.from(bytes));
  }
  const recorded = await (await fetch(`${server.url}shrinking/mixed.pt2.json`)).json();
  await checkModel(join(folder, 'mixed.onnx'), [recorded]);
  await press(main, 'Convert into a folder');
  await page.getByText(/That folder has a mixed\.onnx/).waitFor();
});
