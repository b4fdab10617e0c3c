// The Overview and Weights views. A preview has only the first.

import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import type { Locator } from 'playwright-core';
import { faultsOf } from '../support/accessibility.ts';
import { fixtures } from '../support/fixtures.ts';
import { region } from '../support/page.ts';
import { linesOf, serveViews } from '../support/views.ts';

const { onPage, testBoth } = await serveViews();
const file = (name: string) => join(fixtures, 'inspected', name);

const rowsOf = (view: Locator, title: string) => linesOf(region(view, title).locator('tbody tr, dl > div'));
const factOf = async (view: Locator, title: string) =>
  (await rowsOf(view, 'Facts')).find((fact) => fact.startsWith(title));

testBoth('strings, maps and unknown ranks are listed as the file declares them', async (open) => {
  const view = await open(file('classifier.onnx'), 'Overview');
  assert.deepEqual(await rowsOf(view, 'Inputs'), ['words string ? × 1', 'features float32 any shape']);
  assert.deepEqual(await rowsOf(view, 'Outputs'), [
    'scores sequence(map(string, float32))',
    'label string ? × 1',
    'same float32 any shape',
  ]);
  assert.deepEqual(await rowsOf(view, 'Metadata'), ['Operator sets ai.onnx 15, ai.onnx.ml 1']);
});

testBoth('sizes have their declared names, and Size takes in the data file', async (open) => {
  const view = await open(file('positions.onnx'), 'Overview', { data: [file('positions.data')] });
  assert.equal(await factOf(view, 'FLOPs'), 'FLOPs 0 a run, at batch = 1, length = 1');
  assert.deepEqual(await rowsOf(view, 'Outputs'), ['y float32 batch × length']);
  const kilobytes = (statSync(file('positions.onnx')).size + statSync(file('positions.data')).size) / 1000;
  assert.equal(await factOf(view, 'Size'), `Size ${kilobytes.toPrecision(3)} kB with 2.05 kB in 1 data file`);
});

testBoth('an ONNX file shows its opset and its metadata', async (open, place) => {
  const view = await open(file('structures.onnx'), 'Overview');
  assert.equal(await factOf(view, 'Opset'), 'Opset 17 IR version 9');
  const [description, sets, functions, author, names] = await rowsOf(view, 'Metadata');
  assert.deepEqual(
    [description, sets, functions, author],
    [
      'Description Two lines of description.',
      'Operator sets ai.onnx 17, local 1',
      'Functions local::Gate, local::Twice',
      'author <b>Ada</b>',
    ],
  );
  assert.doesNotMatch(names ?? '', /class 39/);
  await view.getByText('470 characters').click();
  assert.match((await rowsOf(view, 'Metadata')).at(-1) ?? '', /"class 39"\]$/);
  assert.deepEqual(await faultsOf(view.page(), `metadata, ${place}`), []);
});

testBoth("an optimizer's state is counted apart from the parameters", async (open, place) => {
  const view = await open(file('training.pth'), 'Overview');
  assert.equal(await factOf(view, 'Parameters'), 'Parameters 15 in 2 tensors, buffers included');
  assert.equal(await factOf(view, 'Optimizer'), 'Optimizer state 32 in 6 tensors');
  if (place === 'page') assert.deepEqual(await faultsOf(view.page(), 'training checkpoint'), []);
});

const verdictOf = async (view: Locator) => {
  await view.locator('.weights-verdict').waitFor();
  return linesOf(view.locator('.weights-verdict span'));
};
const faulty = (count: number) =>
  `${count} of the tensors hold NaN or infinite values, and come first below. Infinities are usual in attention masks.`;

test('a NaN in a Constant node and an infinity in a subgraph are found', async (t) => {
  const view = await onPage(t)(file('structures.onnx'), 'Weights');
  assert.deepEqual(await verdictOf(view), [faulty(2), 'The check took in 5 small constants inside nodes.']);
  assert.deepEqual(await rowsOf(view, 'Weights'), [
    'floor in the graph 1 infinite float32 1 1',
    'spoilt in the graph 1 NaN float32 6 6 0 4',
    'scale float32 6 6 1 6',
  ]);
  assert.deepEqual(await faultsOf(view.page(), 'weights in nodes'), []);
});

test('each tensor of a checkpoint gets its own result and type, and what was not read is named', async (t) => {
  const view = await onPage(t)(file('mixed.pth'), 'Weights');
  assert.deepEqual(await verdictOf(view), [
    faulty(2),
    '2 tensors could not be read: exponents (float8_e8m0fnu), negated.',
  ]);
  assert.deepEqual(await rowsOf(view, 'Weights'), [
    'a.b_1 1 NaN float32 2 2 3 3',
    'history NumPy 2 NaN float32 2 × 2 4 -200 0.5000',
    'a.b float32 2 2 1 2',
    'best NumPy float64 scalar 1 0.1250 0.1250',
    'eighth float8e4m3fn 3 3 -2 448',
    'exponents not read float8_e8m0fnu 2 2',
    'narrow float32 3 3 1.0001 1.0003',
    'negated not read float32 1 × 2 2',
    'swapped NumPy int16 2 2 1 258',
  ]);

  await view.getByRole('button', { name: 'narrow' }).click();
  const figures = region(view, 'Statistics of narrow');
  await figures.waitFor();
  assert.deepEqual(await linesOf(figures.locator('figcaption span')), ['1.0001', '1.0003']);
  await view.getByRole('button', { name: 'exponents' }).click();
  await view.getByText('Values of the type float8_e8m0fnu cannot be read.').waitFor();
  assert.deepEqual(await faultsOf(view.page(), 'mixed checkpoint'), []);
});

test('a checkpoint of which nothing can be read gets no clean verdict', async (t) => {
  const view = await onPage(t)(join(fixtures, 'samples/not-models/legacy.pth'), 'Weights');
  const [only, ...rest] = await verdictOf(view);
  assert.match(only ?? '', /^9 tensors could not be read: features\.0\.weight, .*, and 4 more\.$/);
  assert.deepEqual(rest, []);
});
