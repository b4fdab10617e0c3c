// What Try it shows must be so: results follow their inputs, files go where they fit, and cards tell the truth.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Locator } from 'playwright-core';
import { fixtures } from '../support/fixtures.ts';
import { drop, region } from '../support/page.ts';
import {
  assertNear,
  chooseFile,
  dropOn,
  fill,
  give,
  inputCard,
  numbers,
  outputCard,
  press,
  rankingOf,
  runAndSave,
  runModel,
  says,
  upload,
} from '../support/try.ts';
import { serveHosts } from '../support/try-hosts.ts';

const { inBoth, inPage } = await serveHosts();
const path = (name: string) => join(fixtures, 'try', name);
const expected = JSON.parse(readFileSync(path('media/expected.json'), 'utf8'));
const viewOf = (card: Locator) => card.getByRole('button', { pressed: true }).innerText();

inBoth('another photograph clears the outputs, and scores get a fitting view', async ({ page, open, check }) => {
  await open(path('media/scores.onnx'), path('config.json'));
  const input = inputCard(page, 'x');
  await give(input, 'Image', upload('cat.tif', 'no image'));
  assert.match(await input.getByRole('alert').locator('p').innerText(), /^cat\.tif is not an image/);
  await give(input, 'NumPy', path('row.npy'));
  assert.match(await input.getByRole('alert').getByText('takes').innerText(), /^x takes 1 × 3 × 8 × 8/);
  await give(input, 'Image', path('photo.png'));
  await runModel(page);

  const labels = ['ANT', 'BEE, HONEYBEE', '<I>CAT</I>', 'DOG', 'EEL', 'FOX', 'GNU'];
  const topOf = (name: string) => (expected[name] as number[]).toSorted((a, b) => b - a).slice(0, 5);
  async function assertScores(card: Locator, note: string, name: string) {
    await says(card, note);
    const shown = await rankingOf(card, labels[expected.raw.indexOf(topOf('raw')[0])] as string);
    assertNear(
      shown.map(({ probability }) => probability),
      topOf(name),
      0.0006,
      name,
    );
  }
  const raw = outputCard(page, 'raw');
  await assertScores(outputCard(page, 'each'), "The model's own scores for 7 classes", 'sigmoid');
  await assertScores(raw, 'Softmax over 7 classes', 'softmax');
  await raw.getByLabel('Scores').selectOption('Sigmoid');
  await assertScores(raw, 'A sigmoid for each', 'sigmoid');
  await raw.getByLabel('Scores').selectOption('As they are');
  await says(raw, "The model's own scores");
  assertNear((await raw.locator('.ranking .number').allInnerTexts()).map(Number), topOf('raw'), 0.0006, 'a score');
  assert.equal(await viewOf(outputCard(page, 'wide')), 'Values');
  await check('Scores');

  await chooseFile(input, path('clear.png'));
  await says(page, 'The results of a run appear here.');
  assert.equal(
    await page
      .getByText(/Ran in/)
      .or(page.getByRole('list', { name: 'Top classes' }))
      .count(),
    0,
  );
  await page.setViewportSize({ width: 375, height: 700 });
  await page.evaluate('scrollTo(0, 0)');
  await runModel(page);
  await says(raw, "The model's own scores");
  const ranking = await raw.getByRole('list').boundingBox();
  assert.ok(ranking && ranking.y > 0 && ranking.y + ranking.height < 700, `the result is at ${ranking?.y} px`);

  await open(path('media/scores.onnx'));
  await runModel(page);
  assert.deepEqual([await viewOf(outputCard(page, 'unit')), await viewOf(raw)], ['Values', 'Classes']);
});

inPage(
  'a file that misses its card goes where it fits, and a card passes on what is not its own',
  async ({ page, open }) => {
    await open(path('vision.pt2'));
    const input = inputCard(page, 'x');
    await dropOn(input, path('photo.png'), -8);
    await says(input, 'Resized from 70 × 45 to 24 × 16');
    await runModel(page);
    await dropOn(input, path('config.json'));
    await outputCard(page, 'logits')
      .getByText(/^(ANT|DOG|EEL)$/)
      .first()
      .waitFor();
    // The labels have changed neither the run nor the session.
    await says(page, 'The first run is the slowest.');
    await runModel(page);
    assert.doesNotMatch(await page.getByText(/Ran in/).innerText(), /first run/);
    await drop(page, [path('tones.wav')]);
    await says(page, 'Nothing here has a use for tones.wav.');

    await dropOn(input, path('mixed.pt2'));
    await dropOn(inputCard(page, 'ids'), path('row.npy'), -8);
    await says(inputCard(page, 'ids'), "ids is int64, which cannot hold the array's value");
    assert.equal(await viewOf(input), 'Example');
  },
);

inBoth('a .npz file says what it fills, and may hold strings that are not used', async ({ page, open }) => {
  await open(path('mixed.pt2'));
  const [input, ids] = [inputCard(page, 'x'), inputCard(page, 'ids')];
  await give(input, 'NumPy', path('media/strings.npz'));
  await says(input, 'arr_0 fills x. arr_1 fills ids. Not used: names, tags, words.');
  await says(ids, 'Filled along with x.');
  assert.deepEqual([...((await runAndSave(page)).large?.data ?? [])], [2n ** 62n + 4n]);
  await press(ids, 'Random');
  await says(input, 'arr_0 fills x. Not used: names, tags, words, arr_1.');
  await press(ids, 'Numbers');
  await ids.getByRole('textbox').fill('7');
  const { large, doubled } = await runAndSave(page);
  assert.deepEqual([[...(large?.data ?? [])], numbers(doubled)], [[2n ** 62n + 7n], [2, 2, 2, 2, 2]]);
  await chooseFile(input, path('media/objects.npz'));
  await says(input, 'the array holds Python objects');
});

inBoth('a profile measures a tiny model, and lists the slowest first', async ({ page, open, check }) => {
  await open(path('media/lopsided.pt2'));
  const profile = region(page, 'Profile');
  await press(page, 'Profile');
  const [, total, runs] =
    /^([\d.e-]+) ms .* mean of ([\d,]+) runs/.exec(await profile.locator('.try-note').innerText()) ?? [];
  assert.ok(Number(total) > 0 && Number(runs?.replace(',', '')) > 1, `${total} ms in ${runs} runs`);

  await press(inputCard(page, 'x'), 'Random');
  await fill(inputCard(page, 'x'), /./, '256');
  await profile.waitFor({ state: 'detached' });
  await press(page, 'Profile');
  await profile.waitFor();
  const times = (await profile.locator('tbody tr td:nth-child(4)').allInnerTexts()).map(Number);
  assert.deepEqual(
    times,
    times.toSorted((a, b) => b - a),
  );
  assert.deepEqual((await profile.locator('tbody th[style*=": 0em"]').allInnerTexts()).sort(), ['body', 'head']);
  await check('A profile');
});

inBoth('scripted TorchScript points to the form for its inputs', async ({ page, open, check, isPreview }) => {
  await open(join(fixtures, 'samples/torch-2.9/loop.scripted.pt'));
  await says(page, 'a scripted file does not record them');
  assert.equal(await page.getByText('This model takes no input').count(), 0);
  if (isPreview) return says(page, "open it in lowtorch's own page");
  await check('A script without inputs');
  await press(page, 'Describe the inputs');
  assert.equal(await page.getByRole('tab', { selected: true }).innerText(), 'Convert');
});
