import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readNpz } from 'lowtorch/numpy';
import type { Page } from 'playwright-core';
import { fixtures } from '../support/fixtures.ts';
import {
  assertBoxes,
  assertNear,
  chooseFile,
  type Detection,
  fill,
  give,
  inputCard,
  numbers,
  outputCard,
  press,
  runAndSave,
  runModel,
  savedSound,
  says,
} from '../support/try.ts';
import { serveHosts } from '../support/try-hosts.ts';

const { inBoth } = await serveHosts();
const path = (name: string) => join(fixtures, 'try/media', name);
const jsonIn = (name: string) => JSON.parse(readFileSync(path(name), 'utf8'));
const expected = jsonIn('expected.json');
const pixels = readNpz(readFileSync(path('pixels.npz')));
const PHOTO = path('../photo.png');

const detections = (name: string, names: string[] = expected.names): Detection[] =>
  expected[name].map((row: { index: number }) => ({ ...row, label: names[row.index] ?? `Class ${row.index}` }));

async function runOnPhoto(page: Page): Promise<void> {
  await give(inputCard(page, 'x'), 'Image', PHOTO);
  await runModel(page);
}

inBoth("YOLO's tensor becomes boxes on the photograph, named by the metadata", async ({ page, open, check }) => {
  await open(path('yolo.onnx'));
  await says(page, "Set up from the model's metadata.");
  await chooseFile(inputCard(page, 'x'), PHOTO);
  const red = numbers((await runAndSave(page)).seen).slice(0, 32 * 32);
  assertNear(
    red.map((value) => value * 255),
    expected.letterbox,
    1e-3,
    'a pixel',
  );
  const card = outputCard(page, 'output0');
  const wanted = detections('yolo');
  await assertBoxes(card, wanted);

  const frame = await card.getByRole('img', { name: 'The image with its boxes' }).boundingBox();
  const best = await card.locator('.try-box').last().boundingBox();
  assert.ok(frame && best);
  const [left, top] = [best.x - frame.x, best.y - frame.y];
  const drawn = [left, top, left + best.width, top + best.height].map((place) => (place * 70) / frame.width);
  assertNear(drawn, wanted[0]?.corners ?? [], 0.1, 'a drawn corner');
  await check('Boxes');

  await card.getByText('How the boxes are read').click();
  await fill(card, 'Most overlap', '1');
  await assertBoxes(card, detections('overlapping'));
  await fill(card, 'Threshold', '0.5');
  await assertBoxes(
    card,
    detections('overlapping').filter(({ score }) => score >= 0.5),
  );
  await fill(card, 'Threshold', '1');
  await says(card, /No box reaches the threshold/);
  await check('No boxes');

  for (const [model, name] of [
    ['yolo5.onnx', 'yolo5'],
    ['yolo10.onnx', 'yolo'],
  ] as const) {
    await open(path(model));
    await runOnPhoto(page);
    await assertBoxes(card, detections(name));
  }
});

inBoth('so do the boxes of torchvision and DETR, and offsets do not', async ({ page, open }) => {
  await open(path('torchvision.onnx'));
  await give(inputCard(page, 'x'), 'Image', PHOTO);
  const preset = inputCard(page, 'x').getByLabel('Preset');
  assert.equal(await preset.inputValue(), '0 to 1');
  await preset.selectOption('ImageNet');
  await runModel(page);
  await assertBoxes(outputCard(page, 'boxes'), detections('torchvision', []));

  const config = JSON.stringify({ id2label: { ...expected.names } });
  const preprocessor = JSON.stringify(jsonIn('preprocessors.json').detr);
  await open(path('detr.onnx'), ['config.json', config], ['preprocessor_config.json', preprocessor]);
  await says(page, 'Set up from config.json and preprocessor_config.json.');
  await runOnPhoto(page);
  await assertBoxes(outputCard(page, 'pred_boxes'), detections('detr'));

  await open(path('anchors.onnx'));
  await runOnPhoto(page);
  assert.equal(await outputCard(page, 'offsets').getByRole('button', { pressed: true }).innerText(), 'Values');
});

inBoth(
  'preprocessor_config.json gives the pixels of Transformers, and can be edited',
  async ({ page, open, check, isPreview }) => {
    const input = inputCard(page, 'x');
    async function assertPixels(name: string) {
      const { seen } = await runAndSave(page);
      assert.deepEqual(seen?.dims, pixels[name]?.dims, name);
      assertNear(numbers(seen), numbers(pixels[name]), 2e-5, name);
    }
    const { vit, ...others } = jsonIn('preprocessors.json');
    for (const [name, config] of Object.entries({ ...(!isPreview && others), vit })) {
      const asSaved = `\ufeff${JSON.stringify(config, null, 2).replaceAll('\n', '\r\n')}`;
      await open(path('free.onnx'), ['preprocessor_config.json', asSaved]);
      await says(page, 'Set up from preprocessor_config.json.');
      await chooseFile(input, PHOTO);
      await assertPixels(name);
    }

    await input.getByLabel('Fit').selectOption('Crop the middle');
    await input.getByText('Crop, filter and colours').click();
    for (const label of ['height', 'width']) await fill(input, label, '14');
    await fill(input, 'Side before the crop', '17');
    await input.getByLabel('Filter').selectOption('Bicubic');
    for (const [label, text] of [
      ['Mean', '[0.2, 0.4, 0.6]'],
      ['Deviation', '0.5 0.25 0.75'],
      ['Deviation', '1, 0, 1'],
    ] as const) {
      await input.getByRole('textbox', { name: label }).fill(text);
      await page.keyboard.press('Tab');
    }
    await says(input, 'Deviation takes one number or 3, above 0, so “1, 0, 1” was not used.');
    await assertPixels('clip');
    await check('The settings of an image');

    await open(path('bounded.pt2'), ['preprocessor_config.json', '{ "size": ']);
    await says(page, 'preprocessor_config.json is not valid JSON');
    await give(input, 'Image', PHOTO);
    assert.deepEqual((await runAndSave(page)).seen?.dims, [1, 3, 40, 56]);
    await says(input, 'That is as near as the model allows.');
  },
);

inBoth('a CTC model shows its transcript, of a sound that is fitted to its range', async ({ page, open, check }) => {
  await open(path('listener.pt2'), path('vocab.json'), path('preprocessor_config.json'));
  const input = inputCard(page, 'input_values');
  await says(page, 'Set up from preprocessor_config.json and vocab.json.');
  await chooseFile(input, path('../tones.wav'));
  await says(input, '0.05 s at 32000 Hz, cut to 0.0375 s.');
  await runModel(page);
  assert.equal(await page.getByLabel('Transcript').textContent(), expected.transcript);
  await check('A transcript');
  await input.getByLabel('Sample rate').selectOption('8 kHz');
  assert.deepEqual((await runAndSave(page)).seen?.dims, [1, 500]);

  await open(path('reader.onnx'));
  await runOnPhoto(page);
  assert.equal(await page.getByLabel('Transcript').textContent(), 'aa |疗');
  await says(inputCard(page, 'x'), 'Resized from 70 × 45 to 64 × 48.');
});

inBoth("a voice's sound plays, and saves as WAV", async ({ page, open, check }) => {
  await open(path('voice.onnx'), path('voice.onnx.json'));
  const input = inputCard(page, 'input');
  await says(input, 'This voice reads phonemes');
  await input.getByRole('textbox').fill('həlˈoʊ!');
  await says(input, 'Left out, since the voice lacks them: !');
  const ids = [1, 0, 4, 0, 5, 0, 6, 0, 7, 0, 8, 0, 9, 0, 2];
  assert.deepEqual(numbers((await runAndSave(page)).count), [ids.length]);
  const tones = ids.flatMap((id) => Array.from({ length: 2000 }, (_, tick) => Math.sin((id * tick) / 200)));
  const card = outputCard(page, 'output');
  const saved = await savedSound(card);
  assert.equal(saved.rate, 11_025);
  assert.match(saved.name, /voice-output\.wav$/);
  assertNear(
    saved.samples,
    tones.map((sample) => sample / 2),
    1e-4,
    'a saved sample',
  );
  await check('A sound');

  // Three times as loud as a file can hold.
  await inputCard(page, 'scales').getByRole('textbox').fill('3, 1, 0');
  await runModel(page);
  await says(card, 'It peaks at 3.00, so it is turned down to 1.');
  await page.evaluate(`{
    const { start } = AudioBufferSourceNode.prototype;
    AudioBufferSourceNode.prototype.start = function () {
      window.played = this;
      start.call(this);
    };
    undefined;
  }`);
  await press(card, 'Play');
  await page.waitForFunction(() => Reflect.get(window, 'played')?.context.currentTime > 0);
  assert.equal(await page.evaluate('played.buffer.sampleRate'), 11_025);
  assertNear(await page.evaluate<number[]>('[...played.buffer.getChannelData(0)]'), tones, 1e-4, 'a played sample');
  await inputCard(page, 'scales').getByRole('textbox').fill('1, loud');
  await page.waitForFunction(() => Reflect.get(window, 'played').context.state === 'closed');
  await says(inputCard(page, 'scales'), '“loud” is not a number.');
});
