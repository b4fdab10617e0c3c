// What the Graph view tells of constants, subgraphs, functions and TorchScript.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { faultsOf } from '../support/accessibility.ts';
import { fixtures } from '../support/fixtures.ts';
import { openGraph } from '../support/graph-view.ts';
import { serveViews } from '../support/views.ts';

const { embed, testBoth } = await serveViews();
const structures = join(fixtures, 'inspected/structures.onnx');
const modules = join(fixtures, 'graph/modules.pt2');

const FOLDED = ['x', 'flag', 'trips', '+ local::Gate', '+ If', '+ Loop', 'Reshape', 'Constant', 'y', 'pair'];

testBoth('constants show their values, inside the nodes that use them', async (open, place) => {
  const { page, titles, find, picked, rows, savedSvg } = await openGraph(open, structures);
  assert.deepEqual(await titles(), FOLDED);
  await find('make_pair');
  assert.deepEqual(await rows('Outputs'), ['pair int64 2 [7, 9007199254740993]']);
  await find('reshape');
  assert.deepEqual(await picked.locator('text').allTextContents(), ['Reshape', 'shape = [-1, 2, 3]']);
  assert.deepEqual(await rows('Constants'), ['shape int64 3 [-1, 2, 3]']);
  const { texts, boxes } = await savedSvg();
  assert.ok(texts.includes('shape = [-1, 2, 3]'));
  assert.equal(boxes, FOLDED.length);
  assert.deepEqual(await faultsOf(page, `constants, ${place}`), []);
});

testBoth('branches and bodies are labelled, and have their inputs and outputs', async (open, place) => {
  const { page, titles, box, button, settled, rows, find, canvas } = await openGraph(open, structures);
  const unfolding = async (title: string) => {
    const before = await titles();
    const at = before.indexOf(`+ ${title}`);
    await box(`+ ${title}`).click();
    await settled();
    await button('Fit').click();
    return (await titles()).slice(at + 1, at + 1 - before.length);
  };
  assert.deepEqual(await unfolding('If'), ['then_branch', 'Add', 'raised', 'else_branch', 'Min', 'lowered']);
  assert.deepEqual(await rows('Inputs'), ['flag bool scalar']);
  const body = ['body', 'step', 'going', 'state', 'Identity', 'Tanh', 'goes_on', 'squashed'];
  assert.deepEqual(await unfolding('Loop'), body);
  await box('body').click();
  assert.deepEqual(await rows('Inputs'), ['step int64 scalar', 'going bool scalar', 'state float32 batch × 6']);
  await canvas.getByText('floor = [inf]').waitFor();
  await find('spoilt');
  assert.deepEqual(await rows('Constants'), ['spoilt float32 6 [0.0, 1.0, 2.0, 3.0, 4.0, NaN]']);
  if (place === 'page') assert.deepEqual(await faultsOf(page, 'subgraphs'), []);
});

testBoth('a function unfolds, with the attributes of its call', async (open, place) => {
  const { page, titles, find, rows, picked, button } = await openGraph(open, structures);
  await find('times');
  assert.deepEqual(await picked.locator('text').allTextContents(), ['Mul', 'B = 2.0']);
  await button('Fit').click();
  const inner = ['− local::Twice', 'function', 'once', 'Mul', 'twice'];
  assert.deepEqual((await titles()).slice(3, 16), [
    ...['− local::Gate', 'function', 'signal', 'gain', 'LeakyRelu'],
    ...inner,
    ...['Mul', 'result', '+ If'],
  ]);
  await find('LeakyRelu');
  assert.deepEqual(await rows('Attributes'), ['alpha 0.25']);
  assert.match((await rows('Its call became')).join(), /LeakyRelu/);
  if (place === 'page') assert.deepEqual(await faultsOf(page, 'function'), []);
});

testBoth('edges carry the declared names of sizes, and ends carry any type', async (open) => {
  const data = [join(fixtures, 'inspected/positions.data')];
  const { find, rows, canvas } = await openGraph(open, join(fixtures, 'inspected/positions.onnx'), { data });
  await find('Relu');
  assert.deepEqual(await rows('Inputs'), ['sum float32 batch × length']);
  assert.doesNotMatch((await canvas.textContent()) ?? '', /broadcast/);
  const other = await openGraph(open, join(fixtures, 'inspected/classifier.onnx'));
  assert.deepEqual(await other.canvas.locator('.graph-output .graph-line').allTextContents(), [
    'output, sequence(map(string, float32))',
    'output, string',
    'output, float32',
  ]);
});

testBoth('scripted TorchScript shows its loop and its branch before its inputs are described', async (open, place) => {
  const path = join(fixtures, 'samples/torch-2.15/loop.scripted.pt');
  const { page, view, titles, canvas, find, button } = await openGraph(open, path);
  assert.deepEqual(await titles(), ['x', 'size', 'zeros', 'size', '+ prim::Loop', 'stack', 'stack', 'loop']);
  assert.equal(await canvas.locator('.graph-output').count(), 2);
  await find('aten::neg');
  await button('Fit').click();
  const frames = canvas.locator('.graph-subgraph > text');
  assert.deepEqual(await frames.allTextContents(), ['body', 'then', 'else']);
  if (place === 'page') assert.deepEqual(await faultsOf(page, 'scripted graph'), []);
  await button('ONNX').click();
  const notice = await view.locator('.graph-status .notice').innerText();
  assert.equal(notice, "There is no ONNX graph until the model's inputs are described.");
});

testBoth('a search finds weights and values, and a module goes by its path', async (open) => {
  const { view, find, picked, box, details } = await openGraph(open, modules);
  await find('net.middle.1.conv.weight');
  assert.equal(await view.getByLabel('Matches').innerText(), '1 of 1');
  assert.equal(await picked.getAttribute('data-key'), 'node conv2d_2');
  await box('− middle.1').click();
  await details.getByRole('heading', { name: 'net.middle.1', exact: true }).waitFor();
  const other = await openGraph(open, structures);
  await other.find('repeated');
  assert.equal(await other.picked.getAttribute('data-key'), 'node repeat');
});

testBoth("on a phone, a tap brings a node's details into view, and the node stays there", async (open) => {
  const phone = { viewport: { width: 375, height: 667 }, hasTouch: true };
  const { page, box, details, picked } = await openGraph(open, modules, phone);
  await box('input').tap();
  const heading = details.getByRole('heading', { name: 'input', exact: true });
  await heading.waitFor();
  await page.waitForFunction(
    (panel) => (panel as Element).getBoundingClientRect().bottom <= innerHeight + 1,
    await details.elementHandle(),
  );
  for (const shown of [heading, picked]) {
    const { y = -1, height = 0 } = (await shown.boundingBox()) ?? {};
    assert.ok(y >= 0 && y + height <= 667, `${y}`);
  }
});

test('two previews share a flex row, and one alone fits a phone', async (t) => {
  const previews = '<lowtorch-preview src="graph/modules.pt2" tab="graph"></lowtorch-preview>'.repeat(2);
  const page = await embed(t, previews, 'body { margin: 0 } main { display: flex }');
  await page.locator('.graph-box').nth(7).waitFor();
  const widths = () =>
    page.locator('.lowtorch-preview').evaluateAll((all) => all.map((own) => own.getBoundingClientRect().width));
  assert.deepEqual(await widths(), [640, 640]);
  await page
    .locator('lowtorch-preview')
    .last()
    .evaluate((element) => element.remove());
  await page.setViewportSize({ width: 375, height: 667 });
  assert.deepEqual(await widths(), [375]);
});
