import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import type { Locator, Route } from 'playwright-core';
import { convnet, fixtures } from '../support/fixtures.ts';
import { openGraph } from '../support/graph-view.ts';
import { longNodes, writeOnnx } from '../support/onnx-file.ts';
import { holdNextMessage, opened, openTab, pick } from '../support/page.ts';
import { serveViews } from '../support/views.ts';

const { folder, openPage, embed, onPage, testBoth } = await serveViews();
const modules = join(fixtures, 'graph/modules.pt2');

async function centreOf(locator: Locator) {
  const box = await locator.boundingBox();
  assert.ok(box);
  return { x: box.x + box.width / 2, y: box.y + box.height / 2, top: box.y };
}

const assertNear = (got: number, want: number, within = 0.01) =>
  assert.ok(Math.abs(got - want) <= within, `${got} is not ${want}`);

const FOLDED = ['input', '+ net.shared', '+ net.middle', '+ net.shared (2)', 'flatten', 'linear', 'output'];

testBoth('modules start folded, and unfold in place', async (open) => {
  const { page, canvas, titles, box, picked, button, find, view, settled, savedSvg } = await openGraph(open, modules);
  assert.deepEqual(await titles(), FOLDED);
  assert.deepEqual(await canvas.locator('.graph-shapes text').allTextContents(), [
    ...new Array(4).fill('1×2×4×4'),
    '1×32',
    '1×3',
  ]);

  const before = await centreOf(canvas.locator('[data-key$="net.middle"] > .graph-body').last());
  await box('+ net.middle').click();
  assert.deepEqual((await titles()).slice(2, 5), ['− net.middle', '+ middle.0', '+ middle.1']);
  const after = await centreOf(picked.locator('.graph-handle'));
  assertNear(after.x, before.x, 1);
  assertNear(after.top, before.top, 1);

  await button('Unfold all').click();
  await settled();
  await button('Fit').click();
  assert.equal((await titles()).filter((title) => title === 'conv2d').length, 4);
  await button('Fold all').click();
  assert.equal((await titles()).length, FOLDED.length);

  await find('CONV2D');
  assert.equal(await view.getByLabel('Matches').innerText(), '1 of 4');
  await button('Previous match').click();
  await settled();
  assert.equal(await view.getByLabel('Matches').innerText(), '4 of 4');
  assert.deepEqual(await picked.locator('text').allTextContents(), ['conv2d', 'conv', 'weight ⟨2×2×3×3⟩', 'bias ⟨2⟩']);
  const [hit, middle] = [await centreOf(picked), await centreOf(canvas)];
  assertNear(hit.x, middle.x, 1);
  assertNear(hit.y, middle.y, 1);

  await button('Fold all').click();
  await settled();
  await button('Fit').click();
  // The save and the first click's layout are both unfinished at the second click.
  const saver = new Promise<Route>((hold) => page.route(/layout.worker/, hold, { times: 1 }));
  const saved = savedSvg();
  await saver;
  await holdNextMessage(page, 'message.rest?.unfolded?.length === 1');
  await box('+ net.shared').click();
  await box('+ net.middle').click();
  await settled();
  await (await saver).continue();
  await button('Fit').click();
  assert.deepEqual(
    (await titles()).filter((title) => title.startsWith('−')),
    ['− net.shared', '− net.middle'],
  );
  assert.equal((await saved).boxes, FOLDED.length);
});

testBoth('a node shows its attributes and shapes, and links to what it became', async (open) => {
  const { find, rows, details, button, picked } = await openGraph(open, modules);
  await find('conv2d_1');
  assert.deepEqual(await rows('About'), ['Name conv2d_1', 'Module net.middle.0.conv']);
  assert.deepEqual(await rows('Attributes'), ['stride [1, 1]', 'padding [1, 1]']);
  assert.deepEqual(await rows('Inputs'), ['add float32 1 × 2 × 4 × 4']);
  assert.deepEqual(await rows('Weights'), [
    'net.middle.0.conv.weight float32 2 × 2 × 3 × 3',
    'net.middle.0.conv.bias float32 2',
  ]);
  assert.deepEqual(await rows('Outputs'), ['conv2d_1 float32 1 × 2 × 4 × 4']);

  await details.getByRole('list', { name: 'Became' }).getByRole('button', { name: 'Conv' }).click();
  assert.deepEqual(await rows('Came from'), ['aten::conv2d conv2d_1']);
  assert.equal(await button('ONNX').getAttribute('aria-pressed'), 'true');
  assert.equal(await picked.locator('text').first().textContent(), 'Conv');
  assert.ok((await rows('Attributes')).includes('pads [1, 1, 1, 1]'));

  await find('Gemm');
  await details.getByRole('list', { name: 'Came from' }).getByRole('button', { name: 'aten::linear' }).click();
  assert.equal(await button('ATen').getAttribute('aria-pressed'), 'true');
  assert.equal(await picked.getAttribute('data-key'), 'node linear');
});

testBoth('the graph pans and zooms by mouse, touch and keys, and unfolds by keys', async (open) => {
  const { page, canvas, camera, button, titles, picked } = await openGraph(open, modules, { hasTouch: true });
  const start = await camera();
  const corner = await canvas.boundingBox();
  assert.ok(corner);
  const [x, y] = [Math.round(corner.x) + 100, Math.round(corner.y) + 100];
  await page.mouse.move(x - 30, y - 20);
  await page.mouse.down();
  await page.mouse.move(x, y);
  await page.mouse.up();
  await page.keyboard.press('ArrowDown');
  const panned = await camera();
  assertNear(panned.x, start.x + 30);
  assertNear(panned.y, start.y + 20 - 80);

  await page.mouse.wheel(0, -400);
  await canvas.locator(`.graph-camera[transform$="scale(${2 * start.scale})"]`).waitFor();
  assertNear((await camera()).x, 2 * panned.x - (x - corner.x));
  assertNear((await camera()).y, 2 * panned.y - (y - corner.y));

  const devtools = await page.context().newCDPSession(page);
  const fingers = (apart: number) => [0, 1].map((id) => ({ id, x: x + id * apart, y }));
  await devtools.send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints: fingers(200) });
  await devtools.send('Input.dispatchTouchEvent', { type: 'touchMove', touchPoints: fingers(100) });
  await devtools.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
  await button('Zoom in').click();
  assertNear((await camera()).scale, 1.4 * start.scale);
  await button('Fit').click();
  assert.deepEqual(await camera(), start);

  for (const key of ['n', 'n', 'Enter']) await canvas.press(key);
  assert.deepEqual((await titles()).slice(1, 5), ['− net.shared', 'conv2d', 'relu', 'add']);
  await canvas.press('n');
  assert.equal(await picked.getAttribute('data-key'), 'node conv2d');
});

test("in a preview, the wheel scrolls the host's page until the graph is clicked", async (t) => {
  const page = await embed(
    t,
    '<lowtorch-preview src="graph/modules.pt2" tab="graph"></lowtorch-preview>',
    'main { height: 3000px }',
  );
  const canvas = page.getByRole('application');
  const camera = canvas.locator('.graph-camera');
  const start = await camera.getAttribute('transform');
  const position = { x: 20, y: 150 };
  await canvas.hover({ position });
  await page.mouse.wheel(0, 40);
  await page.waitForFunction(() => scrollY === 40);
  assert.equal(await camera.getAttribute('transform'), start);

  await canvas.click({ position });
  await page.mouse.wheel(0, 40);
  await canvas.locator(`.graph-camera:not([transform="${start}"])`).waitFor();
  assert.equal(await page.evaluate(() => scrollY), 40);
});

testBoth('unsupported nodes are marked and found, and say why there is no ONNX graph', async (open) => {
  const { canvas, button, picked, view, details, settled } = await openGraph(
    open,
    join(fixtures, 'api/unsupported.pt2'),
    {
      viewport: { width: 375, height: 800 },
    },
  );
  assert.deepEqual(await canvas.locator('.graph-warning').allTextContents(), ['⚠ 1 unsupported', '⚠ unsupported']);
  for (const operator of ['fixture::warp', 'fixture::weft']) {
    await button(/Next unsupported/).click();
    await settled();
    assert.equal(await picked.locator('text').first().textContent(), operator);
  }
  assert.ok((await centreOf(details)).top > (await centreOf(canvas)).y, 'on a phone, the details are below');
  await button('ONNX').click();
  assert.match(
    await view.locator('.graph-status .notice').innerText(),
    /opset \d+\s+fixture::warp in encoder\.1\s+fixture::weft in head/,
  );
});

testBoth('a control-flow node unfolds to its labelled subgraphs and their outputs', async (open) => {
  const { titles, box } = await openGraph(open, join(fixtures, 'samples/torch-2.16/cond.pt2'));
  const folded = await titles();
  await box('+ higher_order::cond').click();
  const added = (await titles()).filter((title) => !folded.includes(title));
  assert.deepEqual(added, ['− higher_order::cond', 'then', 'linear', 'sin', 'sin', 'else', 'mul', 'mul']);
});

test('the view keeps its state for another opset and other inputs', async (t) => {
  const { page, canvas, find, camera, picked, rows, button, details } = await openGraph(onPage(t), convnet);
  await find('conv2d');
  await canvas.press('ArrowLeft');
  const before = await camera();
  await rows('Became');

  const convert = await openTab(page, 'Convert');
  await convert.getByLabel('Shape of x').fill('7, 3, 8, 8');
  await convert.getByRole('button', { name: 'Apply' }).click();
  await convert.getByRole('radio', { name: /^8/ }).press('Space');
  await page
    .getByRole('button', { name: /^Download ONNX opset 8/ })
    .first()
    .waitFor();
  await openTab(page, 'Graph');
  assert.equal(await picked.getAttribute('data-key'), 'node conv2d');
  assert.deepEqual(await camera(), before);
  await button('ONNX').click();
  await canvas.getByText('7×3×8×8').waitFor();
  await find('Conv_');
  await details.getByText('float32 7 × 3 × 8 × 8').waitFor();
});

test('a cancelled layout stays so when the model is lowered, and can be started again', async (t) => {
  const page = await openPage(t);
  const lower = await holdNextMessage(page, 'message.task?.options?.shallow === false');
  // The worker never gets its script, so the layout lasts until it is cancelled.
  await page.route('**/layout.worker*', () => {}, { times: 1 });
  await pick(page, join(fixtures, 'api/markup.pt2'));
  await page.getByRole('tab', { name: 'Graph' }).click();
  const view = page.getByRole('tabpanel', { name: 'Graph' });
  await view.getByRole('button', { name: 'Cancel' }).click();
  await lower();
  await opened(page);
  await view.getByRole('button', { name: 'Try again' }).click();
  assert.match((await view.locator('.graph-output').textContent()) ?? '', /^<img src=x onerror.*>\\u001b\[31m\\u202e/);
});

test('Enter in the search box before the first layout is kept for it', async (t) => {
  const page = await openPage(t);
  const held = new Promise<Route>((hold) => page.route('**/layout.worker*', hold, { times: 1 }));
  await pick(page, convnet);
  const view = await openTab(page, 'Graph');
  await view.getByRole('searchbox').fill('conv2d');
  await view.getByRole('searchbox').press('Enter');
  await (await held).continue();
  await view.getByText(/^1 of \d+$/).waitFor();
  assert.match((await view.locator('.graph-box[data-picked]').textContent()) ?? '', /conv2d/);
});

testBoth('names that hold markup stay text in the view and in the saved file', async (open) => {
  const named = (what: string) => `<i ${what}="&'\x01">`;
  const shown = (what: string) => `<i ${what}="&'\\u0001">`;
  const path = writeOnnx(
    join(folder, 'markup.onnx'),
    named('x'),
    [
      {
        name: `${named('m')}/${named('n')}`,
        operator: named('op'),
        inputs: [named('x'), named('w')],
        output: 'a',
        attributes: { [named('a')]: named('v') },
      },
      { name: `${named('m')}/b`, operator: 'Relu', inputs: ['a'], output: 'b' },
      { name: '/c', operator: 'Neg', inputs: ['b'], output: named('y') },
    ],
    [named('w')],
  );
  const { view, find, titles, rows, savedSvg, button } = await openGraph(open, path);
  assert.equal(await button('File').getAttribute('aria-pressed'), 'true');
  await find('<i op');
  assert.deepEqual(await titles(), [shown('x'), `− ${shown('m')} ⚠`, shown('op'), 'Relu', 'Neg', shown('y')]);
  assert.deepEqual(await rows('Attributes'), [`${shown('a')} ${shown('v')}`]);
  assert.equal(await view.locator('i').count(), 0);

  const { name, tags, texts, source } = await savedSvg();
  assert.equal(name, 'markup.svg');
  assert.deepEqual(tags, ['g', 'path', 'rect', 'svg', 'text', 'title']);
  for (const what of ['x', 'm', 'op', 'w', 'y'])
    assert.ok(
      texts.some((text) => text?.includes(shown(what))),
      what,
    );
  assert.doesNotMatch(source, /var\(|href|url\(/);
});

testBoth('a model of 10,000 nodes draws only what is in view, and saves all of it', async (open) => {
  const path = writeOnnx(join(folder, 'long.onnx'), 'x', longNodes(10_000, 'flat'));
  const { canvas, button, find, picked, savedSvg } = await openGraph(open, path);
  const assertFewElements = async () => assert.ok((await canvas.locator('*').count()) < 500);
  await assertFewElements();
  assert.equal((await savedSvg()).boxes, 10_002);
  await button('Fit').click();
  await assertFewElements();
  await find('n9999');
  assert.equal(await picked.getAttribute('data-key'), 'node /n9999');
  assertNear((await centreOf(picked)).y, (await centreOf(canvas)).y, 1);
  await assertFewElements();
});
