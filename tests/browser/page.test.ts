import assert from 'node:assert/strict';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert, inspect } from 'lowtorch';
import type { Locator, Page } from 'playwright-core';
import { checkModel } from '../support/cases.ts';
import { convnet, fixtures, temporaryFolder } from '../support/fixtures.ts';
import { exoticModel, writeOnnx } from '../support/onnx-file.ts';
import { downloadBy, drop, openTab, pick, region, servePage } from '../support/page.ts';

const { openPage, server } = await servePage(fixtures);

const downloadButton = (page: Page, opset = 18) =>
  page.getByRole('button', { name: new RegExp(`^Download ONNX opset ${opset},`) }).first();
const textOf = (scope: Page | Locator, name: string) => region(scope, name).innerText();
const caseOf = (path: string) => JSON.parse(readFileSync(`${path}.json`, 'utf8'));

test('a dropped model is described, and its download matches PyTorch', async (t) => {
  const page = await openPage(t);
  assert.match(await textOf(page, 'How to make a .pt2 file'), /torch\.export\.save/);
  await drop(page, [convnet]);
  const box = await downloadButton(page).boundingBox();
  assert.ok(box && box.y + box.height <= (page.viewportSize()?.height ?? 0), 'the Download button is in view');
  const facts = /torch\.export\s+PyTorch 2\.16.*Parameters\s+454\s+in 9 tensors.*FLOPs\s+28\.9K\s+a run, at \w+ = 2/s;
  assert.match(await textOf(page, 'Facts'), facts);
  const size = /Size\s+([\d.]+) kB\s+of the file/.exec(await textOf(page, 'Facts'))?.[1];
  assert.equal(Number(size), Math.round(statSync(convnet).size / 100) / 10);
  assert.match(await textOf(page, 'Inputs'), /x\s+float32\s+\w+ × 3 × 8 × 8/);
  assert.match(await textOf(page, 'Outputs'), /float32\s+\w+ × 5/);
  assert.match(await textOf(page, 'Operators in the file'), /aten::conv2d\s+1/);
  const { name, path } = await downloadBy(downloadButton(page));
  assert.equal(name, 'convnet.onnx');
  await checkModel(path, [caseOf(convnet)]);
});

test("the Convert tab has every option, and shows the export's conditions", async (t) => {
  const page = await openPage(t);
  await pick(page, join(fixtures, 'deployment/network.pt2'));
  const panel = await openTab(page, 'Convert');
  await panel.getByRole('group', { name: 'Type of the arithmetic' }).getByText('float16').click();
  await panel.getByText('Names, metadata, and what to leave out').click();
  const texts = {
    'Names of the inputs': 'pixels',
    'End at these': 'stem',
    'Leave out': 'Relu',
    Metadata: 'a b=1=2',
    'Names of the outputs': 'maps',
  };
  for (const [label, text] of Object.entries(texts)) {
    await panel.getByLabel(label).fill(text);
    await page.keyboard.press('Tab');
  }
  await region(panel, 'The ONNX file').getByText('maps: float32').waitFor();
  const { inputs, weights, operators, metadata } = await inspect((await downloadBy(downloadButton(page))).bytes);
  assert.deepEqual([inputs[0].name, weights[0].type, metadata], ['pixels', 'float16', { 'a b': '1=2' }]);
  assert.deepEqual(operators.map(({ name }) => name).sort(), ['Cast', 'Conv', 'Max']);
  await panel.getByRole('button', { name: 'Verify the file' }).click();
  await panel.getByText('Match', { exact: true }).waitFor();

  await drop(page, [join(fixtures, 'deployment/multiple.pt2')]);
  await page.getByText('multiple.pt2').first().waitFor();
  await (await openTab(page, 'Convert')).getByText("x's axis 1 is a multiple of 4", { exact: true }).waitFor();
});

test('the opset and the axis names reach the file, and the JavaScript gives the same bytes', async (t) => {
  const page = await openPage(t);
  await pick(page, convnet);
  await downloadButton(page).waitFor();
  const panel = await openTab(page, 'Convert');
  assert.match(await textOf(panel, 'Operators after conversion'), /Conv\s+1/);
  await panel.getByLabel('Shape of x').fill('1, 3, 9, 8');
  await page.keyboard.press('Enter');
  assert.match(await panel.getByRole('alert').innerText(), /Axis 2 of input x/);
  await panel.getByLabel('Shape of x').fill('(images, 3, 8, 8)');
  await page.keyboard.press('Enter');
  await region(panel, 'The ONNX file').getByText('images × 5').waitFor();
  await panel.getByText('11', { exact: true }).click();
  const { bytes } = await downloadBy(downloadButton(page, 11));
  assert.deepEqual((await inspect(bytes)).inputs[0]?.dims, ['images', 3, 8, 8]);

  const code = await region(panel, 'The same in JavaScript').locator('pre').innerText();
  const body = `return (async () => { ${code.replace(/^import .*/, '')} return onnx; })()`;
  const same = await new Function('convert', body)((name: string, options: object) => {
    assert.equal(name, 'convnet.pt2');
    return convert(convnet, options);
  });
  assert.deepEqual(Buffer.from(await same.arrayBuffer()), bytes);
});

test('a blocked opset shows what blocks it, and fixing the size frees it', async (t) => {
  const page = await openPage(t);
  await pick(page, join(fixtures, 'api/finder.pt2'));
  await downloadButton(page).waitFor();
  const panel = await openTab(page, 'Convert');
  assert.match(await textOf(panel, 'Opset'), /Opset 8 is blocked by\s+aten::\w+.* in picker/);
  await panel.getByText('8, blocked').click();
  assert.match(await page.getByRole('alert').innerText(), /OPSET_TOO_LOW.*lowest opset that works is 9/s);
  await panel.getByLabel('Shape of x').fill('5');
  await panel.getByRole('button', { name: 'Apply' }).click();
  await downloadButton(page, 8).waitFor();
  assert.match(await textOf(panel, 'Opset'), /converts at every opset/);
});

test('TorchScript asks for its inputs, and a changed trace warns', async (t) => {
  const page = await openPage(t);
  const frozen = join(fixtures, 'samples/torch-2.15/convnet.frozen.pt');
  await pick(page, frozen);
  await page.getByRole('button', { name: 'Go to Convert' }).click();
  await page.getByLabel('Shape of x').fill('batch x 3 x 8 x 8');
  await page.keyboard.press('Enter');
  await checkModel((await downloadBy(downloadButton(page))).path, [caseOf(frozen)]);

  await pick(page, join(fixtures, 'samples/torch-2.15/convnet.traced.pt'));
  await page.getByRole('heading', { name: 'convnet.traced.pt' }).waitFor();
  await downloadButton(page).waitFor();
  await page.getByLabel('Shape of x').fill('batch, 3, 8, 8');
  await page.keyboard.press('Enter');
  await region(page, 'The ONNX file')
    .getByText(/x was traced as float32\[2, 3, 8, 8\]/)
    .waitFor();
});

test('weights that are not finite are flagged, and a weight shows its statistics', async (t) => {
  const page = await openPage(t);
  await pick(page, join(fixtures, 'api/faulty.pt2'));
  const panel = await openTab(page, 'Weights');
  await panel.getByText('1 of the tensors holds NaN').waitFor();
  assert.match(
    await panel.getByRole('row').nth(1).innerText(),
    /spoilt\s+2 NaN\s+1 infinite\s+float16\s+8\s+8\s+0\s+4/,
  );
  await panel.getByRole('searchbox').fill('RAM');
  await panel.getByRole('button', { name: 'ramp' }).click();
  const figures = /Maximum\s+62\.02\s+Mean\s+20\.84\s+Standard deviation\s+18\.80\s+Zeros\s+1 of 64/;
  assert.match(await textOf(panel, 'Statistics of ramp'), figures);
  assert.equal(await panel.locator('rect title').first().textContent(), '0 to 0.9690: 8');
  assert.equal(await panel.getByRole('button', { name: 'spoilt' }).count(), 0);
});

test('an unsupported model and a checkpoint show what they hold, and the next file works', async (t) => {
  const page = await openPage(t);
  await pick(page, join(fixtures, 'api/unsupported.pt2'));
  assert.match(await page.getByRole('alert').innerText(), /fixture::warp.*encoder\.1.*fixture::weft/s);
  assert.match(await textOf(page, 'Operators in the file'), /fixture::warp\s+unsupported\s+1/);
  assert.equal(await page.getByRole('button', { name: /^Download/ }).count(), 0);
  await pick(page, join(fixtures, 'samples/not-models/weights.safetensors'));
  await region(page, 'Model').getByText('torch.export.save').waitFor();
  assert.deepEqual(await page.getByRole('tab').allInnerTexts(), ['Overview', 'Weights']);
  await pick(page, convnet);
  await downloadButton(page).waitFor();
  assert.equal(await page.getByRole('alert').count(), 0);
});

test('an ONNX file comes with its files of weights, by a drop or by a link', async (t) => {
  const files = ['a', 'model.onnx', 'b'].map((name) => join(fixtures, 'api/external', name));
  const pair = (name: string, ...data: number[]) => [{ name, dtype: 'float32' as const, shape: [2], data }];
  for (const query of ['', '?model=/api/external/model.onnx']) {
    const page = await openPage(t, query);
    if (!query) await drop(page, files);
    const { name, path } = await downloadBy(downloadButton(page));
    assert.equal(name, 'model.opset18.onnx');
    await checkModel(path, [{ inputs: pair('x', 1, 2), outputs: pair('y', 12, 26) }]);
  }
});

test('a link is downloaded once, can be cancelled and tried again, and is named if it fails', async (t) => {
  const page = await openPage(t, '?model=/missing.pt2');
  assert.match(
    await page.getByRole('alert').innerText(),
    /Could not fetch http:\S+\/missing\.pt2: the server answered 404/,
  );
  let requests = 0;
  await page.route(`${server.url}samples/**`, (route) => (++requests > 1 ? route.continue() : undefined));
  await page.goto(`${server.url}dist/?model=${server.url}samples/torch-2.16/convnet.pt2`);
  await page.getByRole('button', { name: 'Cancel' }).click();
  await page.getByRole('button', { name: 'Try again' }).click();
  assert.equal((await downloadBy(downloadButton(page))).name, 'convnet.onnx');
  assert.equal(requests, 2);
});

test("a model's names are text on every tab", async (t) => {
  const page = await openPage(t);
  await pick(page, join(fixtures, 'api/markup.pt2'));
  await downloadButton(page).waitFor();
  assert.match(await textOf(page, 'Outputs'), /<img src=x onerror=alert\(1\)>/);
  assert.match(await textOf(await openTab(page, 'Convert'), 'The ONNX file'), /<img src=x onerror=alert\(1\)>/);
  await (await openTab(page, 'Try it')).getByRole('button', { name: /^Run/ }).click();
  await page.getByText(/Ran in [\d.]+ ms/).waitFor();
  assert.match(await page.getByRole('tabpanel').innerText(), /<img src=x onerror=alert\(1\)>/);
  assert.equal(await page.locator('img').count(), 0);

  const [module, weight] = ['<img src=module>', '<img src=weight>'];
  const nodes = [{ name: `${module}/sum`, operator: 'Add', inputs: ['x', weight], output: 'y' }];
  await pick(page, writeOnnx(join(temporaryFolder(), 'named.onnx'), 'x', nodes, [weight]));
  await page.getByRole('heading', { name: 'named.onnx' }).waitFor();
  await (await openTab(page, 'Weights')).getByRole('button', { name: weight }).click();
  assert.match(await textOf(page, `Statistics of ${weight}`), /Zeros\s+4 of 4/);
  await (await openTab(page, 'Try it')).getByRole('button', { name: 'Profile' }).click();
  assert.equal(await region(page, 'Profile').getByRole('rowheader').first().innerText(), module);
  assert.equal(await page.locator('img').count(), 0);
});

test('the tabs follow the arrow keys, and the theme follows the system until one is chosen', async (t) => {
  const page = await openPage(t, '?model=/api/faulty.pt2', { colorScheme: 'dark' });
  await page.getByRole('tab', { name: 'Overview' }).focus();
  for (const key of ['ArrowLeft', 'ArrowLeft']) await page.keyboard.press(key);
  assert.equal(await page.locator('[role=tab][aria-selected=true]:focus').innerText(), 'Convert');
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), 'rgb(20, 18, 23)');
  await page.getByRole('button', { name: /light and dark/ }).click();
  await page.reload();
  await page.getByRole('tablist').waitFor();
  assert.equal(await background(), 'rgb(247, 245, 242)');
});

test('weights are shrunk, and the file is verified with and without outputs of PyTorch', async (t) => {
  const [page, folder] = [await openPage(t), join(fixtures, 'shrinking')];
  await pick(page, join(folder, 'mixed.pt2'));
  await downloadButton(page).waitFor();
  const panel = await openTab(page, 'Convert');
  await panel.getByRole('button', { name: 'int8' }).click();
  await panel.getByText('This saves').waitFor();
  const { onnx, report } = await convert(join(folder, 'mixed.pt2'), { weights: 'int8' });
  assert.ok((await textOf(panel, 'Smaller weights')).includes(report.weights.errors[0].cosine.toFixed(5)));
  const { name, bytes } = await downloadBy(downloadButton(page));
  assert.deepEqual([name, bytes], ['mixed.int8.onnx', Buffer.from(await onnx.arrayBuffer())]);

  const card = region(panel, 'Verify');
  const verdict = async () => {
    await card.locator('.notice').waitFor({ state: 'detached' });
    await card.getByRole('button', { name: 'Verify the file' }).click();
    return card.locator('.notice').innerText();
  };
  assert.match(await verdict(), /^Match.*plain, unoptimised lowering/s);
  await card.getByLabel("of PyTorch's outputs").setInputFiles(join(folder, 'other.npz'));
  assert.match(await verdict(), /^Mismatch.*differs, in "scores"/s);
  await card.getByLabel('of Inputs').setInputFiles(join(folder, 'other.npz'));
  assert.match(await verdict(), /^Match.*the expected outputs/s);
});

test('an ONNX file opens in every tab, whatever in it cannot run', async (t) => {
  const path = join(temporaryFolder(), 'exotic.onnx');
  writeFileSync(path, exoticModel());
  const page = await openPage(t);
  await pick(page, path);
  await openTab(page, 'Overview');
  assert.match(await textOf(page, 'Inputs'), /waves\s+complex64\s+n × 2\s+list\s+sequence\(float32\)/);
  assert.match(await textOf(page, 'Weights that cannot be read'), /few\s+sparse\(float32\)\s+100/);
  await (await openTab(page, 'Graph')).getByText('Mystery').first().waitFor();
  for (const tab of ['Weights', 'Convert', 'Try it']) await openTab(page, tab);
  assert.doesNotMatch(await page.getByRole('main').innerText(), /export/i);
});
