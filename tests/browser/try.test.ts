import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Tensor } from 'lowtorch';
import { readNpz, writeNpy, writeNpz } from 'lowtorch/numpy';
import type { Locator, Page } from 'playwright-core';
import { fixtures, temporaryFolder } from '../support/fixtures.ts';
import { graph, node, onnx, value } from '../support/onnx-file.ts';
import { holdNextMessage, openTab, region } from '../support/page.ts';
import {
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
  says,
  upload,
} from '../support/try.ts';
import { serveHosts } from '../support/try-hosts.ts';

const { inBoth } = await serveHosts();
const path = (name: string) => join(fixtures, 'try', name);
const expected = readNpz(readFileSync(path('expected.npz')));
const SENTENCE = 'The Cats sat on the mat.';

function assertClose(got: Tensor | undefined, name: string, tolerance: number) {
  assert.deepEqual(got?.dims, expected[name]?.dims);
  const wanted = numbers(expected[name]);
  const worst = Math.max(...numbers(got).map((value, index) => Math.abs(value - (wanted[index] as number))));
  assert.ok(worst <= tolerance, `${name} is off by ${worst}`);
}

async function assertRanks(card: Locator, name: string, labels: string[]) {
  const all = numbers(expected[name]).map((probability, index) => ({ probability, label: labels[index] as string }));
  const top = all.sort((a, b) => b.probability - a.probability).slice(0, 5);
  const shown = await rankingOf(card, top[0]?.label as string);
  const rounded = ({ label, probability }: (typeof top)[0]) => [label, probability.toFixed(3)];
  assert.deepEqual(shown.map(rounded), top.map(rounded));
}

async function applyShape(page: Page, input: string, shape: string) {
  const panel = await openTab(page, 'Convert');
  await panel.getByLabel(`Shape of ${input}`).fill(shape);
  await press(panel, 'Apply');
  await says(await openTab(page, 'Try it'), 'The results of a run appear here.');
}

const bytesOf = (canvas: Locator) =>
  canvas.evaluate((it: HTMLCanvasElement) => [...(it.getContext('2d')?.getImageData(0, 0, 14, 14).data ?? [])]);

inBoth('an image gives the classes, picture and mask of PyTorch, and a profile', async ({ page, open, isPreview }) => {
  await open(path('vision.pt2'));
  const input = inputCard(page, 'x');
  assert.deepEqual(await input.getByRole('button').allInnerTexts(), ['Example', 'Random', 'Image', 'NumPy']);
  await dropOn(input, path('photo.png'));
  await says(input, 'Resized from 70 × 45 to 24 × 16, and cropped to the middle 14 × 14.');
  assertClose((await runAndSave(page)).pixels, 'imagenet', 1e-5);

  const logits = outputCard(page, 'logits');
  const labels = ['ant', 'bee, honeybee', '<i>cat</i>', 'dog', 'eel', 'fox', 'gnu'];
  await chooseFile(logits, path('synsets.txt'));
  await assertRanks(logits, 'classes', labels);
  await chooseFile(logits, path('config.json'));
  await assertRanks(
    logits,
    'classes',
    labels.map((label) => label.toUpperCase()),
  );
  await chooseFile(logits, upload('labels.json', JSON.stringify([...labels, 'hen'])));
  await says(logits, 'The file has 8 labels for 7 classes');
  await assertRanks(logits, 'classes', labels);
  await chooseFile(logits, path('tokenizer.json'));
  await says(logits, 'tokenizer.json holds no labels');

  if (!isPreview) await applyShape(page, 'x', '1,3,14,14');
  assertClose((await runAndSave(page)).pixels, 'imagenet', 1e-5);
  await assertRanks(logits, 'classes', labels);

  await press(logits, 'Values');
  await logits.getByRole('img').waitFor();
  await holdNextMessage(page, "message.name === 'topClasses'");
  await press(logits, 'Classes');
  await press(logits, 'Cancel');
  await says(logits, 'Ranking was cancelled.');
  await press(logits, 'Try again');
  await assertRanks(logits, 'classes', labels);

  const picture = outputCard(page, 'pixels');
  await picture.getByLabel('Range').selectOption('ImageNet');
  const regions = outputCard(page, 'regions');
  const classes = numbers(expected.regions);
  for (const index of new Set(classes)) {
    await says(
      regions,
      `Class ${index} ${((100 * classes.filter((each) => each === index).length) / 196).toFixed(1)}%`,
    );
  }
  const opacities = (await bytesOf(regions.getByRole('img', { name: 'The mask' }))).filter((_, at) => at % 4 === 3);
  assert.deepEqual(
    opacities,
    classes.map((index) => (index ? 255 : 0)),
  );
  const bright = outputCard(page, 'bright');
  await fill(bright, 'Threshold', '-0.25');
  const above = numbers(expected.imagenet).filter((value, at) => at < 196 && value > -0.25);
  await says(bright, `Above the threshold ${((100 * above.length) / 196).toFixed(1)}%`);
  // The worker takes its tasks in order, so the picture has its new range by now.
  assert.deepEqual(await bytesOf(picture.getByRole('img')), await bytesOf(input.getByRole('img')));

  await press(page, 'Profile');
  const profile = region(page, 'Profile');
  await profile.getByRole('button', { name: 'features.0' }).waitFor();
  await profile.getByRole('button', { name: 'head' }).waitFor();
  await press(profile, 'By kernel');
  await says(profile, /convolution/);

  // A run of the small model may end between two ticks of the page's clock.
  const slow = join(temporaryFolder(), 'slow.onnx');
  const nodes = [node('MatMul', ['x', 'x'], 'square'), node('Softmax', ['square'], 'y')];
  writeFileSync(slow, onnx(graph(nodes, [value('x', ['n', 'n'])], [value('y', ['n', 'n'])])));
  await open(slow);
  await says(input, /[a-z]\w* × [a-z]/);
  await press(input, 'Random');
  await fill(input, /./, '300');
  await press(page, 'Profile');
  for (const grouping of ['By module', 'By kernel']) {
    await press(profile, grouping);
    const topLevel = profile.locator('tbody tr:has(th[style*=": 0em"])');
    const shares = (await topLevel.getByText('%').allInnerTexts()).map(Number.parseFloat);
    const sum = shares.reduce((sum, share) => sum + share, 0);
    assert.ok(shares.length >= 2 && Math.abs(sum - 100) <= shares.length / 2, `${grouping}: ${shares}`);
  }
});

inBoth('presets, orientation, transparency and grey give the pixels of Pillow', async ({ page, open }) => {
  await open(path('vision.pt2'));
  const input = inputCard(page, 'x');
  await give(input, 'Image', upload('broken.png', 'no image'));
  await says(input, 'broken.png is not an image');
  // Decoders of JPEG may differ by one level.
  for (const [file, preset, name, tolerance] of [
    ['photo.png', 'CLIP', 'clip', 1e-5],
    ['turned.jpg', '−1 to 1', 'turned', 2.01 / 255],
    ['clear.png', '0 to 1', 'clear', 1e-5],
  ] as const) {
    await chooseFile(input, path(file));
    await input.getByLabel('Preset').selectOption(preset);
    assertClose((await runAndSave(page)).pixels, name, tolerance);
  }
  await says(input, 'Transparent parts are white.');

  await open(path('grey.pt2'));
  await says(input, 'uint8');
  await give(input, 'Image', path('photo.png'));
  await fill(input, /width/i, '96');
  assertClose((await runAndSave(page)).seen, 'grey', 0);
});

inBoth('text is tokenised, padded and truncated as by the tokenizers library', async ({ page, open, isPreview }) => {
  await open(path('text.pt2'));
  const input = inputCard(page, 'input_ids');
  await give(input, 'Text', path('config.json'));
  await says(input, 'config.json holds no tokenizer');
  await chooseFile(input, upload('tokenizer.json', `\ufeff${readFileSync(path('tokenizer.json'))}`));
  await assert.rejects(runAndSave(page), /Type some text for input_ids/);
  await input.getByRole('textbox').fill(SENTENCE);
  await says(input, '10 tokens, truncated to 7.');
  assert.deepEqual((await runAndSave(page)).seen, expected.truncated);
  await input.getByRole('textbox').fill('cats');
  await says(input, '4 tokens, padded to 7.');
  await says(inputCard(page, 'attention_mask'), 'Filled along with input_ids.');
  assert.deepEqual((await runAndSave(page)).seen, expected.padded);
  await assertRanks(
    outputCard(page, 'logits'),
    'next',
    '[UNK] [CLS] [SEP] [PAD] the cat ##s sat on mat . <b>'.split(' '),
  );

  await open(path('ranged.pt2'));
  await says(input, /1 × [a-z]/);
  await dropOn(input, path('tokenizer.json'));
  await input.getByRole('textbox').fill(SENTENCE);
  assert.deepEqual((await runAndSave(page)).seen, expected.whole);
  await input.getByRole('textbox').fill(SENTENCE.repeat(3));
  await says(input, /26 tokens, truncated to 16/);
  assert.equal((await runAndSave(page)).seen.dims.at(-1), 16);
  await fill(input, /length/i, '7');
  assert.deepEqual((await runAndSave(page)).seen, expected.truncated);

  await press(input, 'Random');
  await fill(input, /./, '16');
  const seen = numbers((await runAndSave(page)).seen);
  const [ids, others] = [new Set(seen.slice(0, 16)), seen.slice(16)];
  assert.ok(ids.size > 1 && [...ids].every((id) => id >= 1 && id <= 6), `${[...ids]}`);
  assert.deepEqual(others, [...Array(16).fill(1), ...Array(16).fill(0), ...Array(16).keys()]);

  await press(input, 'Text');
  await fill(input, /length/i, '');
  await says(input, /26 tokens, truncated to 16/);
  // Only the page has a Convert tab.
  if (isPreview) return;
  await applyShape(page, 'input_ids', '1, 7');
  assert.equal(await input.getByRole('textbox').inputValue(), SENTENCE.repeat(3));
  assert.deepEqual((await runAndSave(page)).seen, expected.truncated);
});

inBoth('audio is mixed, resampled, fitted and normalised', async ({ page, open }) => {
  await open(path('audio.pt2'));
  const input = inputCard(page, 'x');
  await dropOn(input, path('photo.png'));
  await says(input, 'Drop an audio file or a .npy or .npz file on x.');
  await give(input, 'Audio', upload('broken.wav', 'no sound'));
  await says(input, 'broken.wav is not audio');
  await chooseFile(input, path('tones.wav'));
  await says(input, '0.05 s at 16000 Hz, padded with silence to 0.0625 s. Mixed from 2 channels to one.');
  const [got, wanted] = [numbers((await runAndSave(page)).seen), numbers(expected.resampled)];
  // A resampler rings where the sound starts and ends.
  const errors = got.map((value, at) =>
    at < 20 || (at >= 780 && at < 800) ? 0 : Math.abs(value - (wanted[at] as number)),
  );
  assert.ok(got.length === 1000 && Math.max(...errors) < 1e-3, `off by ${Math.max(...errors)}`);
  await input.getByLabel('Sample rate').selectOption('32 kHz');
  await input.getByLabel('Normalise').selectOption('Mean 0, variance 1');
  assertClose(new Tensor('float32', (await runAndSave(page)).seen?.data as Float32Array), 'standard', 1e-4);
});

inBoth('NumPy files fill the inputs, and every type of output shows its values', async ({ page, open }) => {
  await open(path('mixed.pt2'));
  const input = inputCard(page, 'x');
  assert.deepEqual((await runAndSave(page)).doubled, expected.example);
  const { arr_0, arr_1 } = readNpz(readFileSync(path('ordered.npz')));
  for (const file of [path('named.npz'), path('ordered.npz'), upload('swapped.npz', writeNpz({ arr_1, arr_0 }))]) {
    await give(input, 'NumPy', file);
    await says(input, 'x: converted from float64 to float32. ids: converted from int32 to int64.');
    for (const [name, tensor] of Object.entries(await runAndSave(page))) assert.deepEqual(tensor, expected[name]);
  }
  for (const name of ['half', 'brain']) {
    const card = outputCard(page, name);
    await press(card, 'Values');
    await says(card, /From -1 to 3\.6\d+, with a mean of 1\.33/);
    await press(card, 'Next');
    const wanted = numbers(expected[name]).map((value) => `${Number(value.toPrecision(7))}`);
    assert.deepEqual(await card.getByRole('cell').allInnerTexts(), wanted.slice(8));
    assert.equal(await card.getByRole('rowheader').first().innerText(), '[1, 3]');
  }
  const large = await outputCard(page, 'large').getByRole('cell').allInnerTexts();
  assert.deepEqual(
    large,
    [1n, 2n, 3n].map((id) => `${2n ** 62n + id}`),
  );

  await chooseFile(input, upload('whole.npy', writeNpy(new Tensor('float32', [0, 0, 0, 1, 25_128.5]))));
  await runAndSave(page);
  await press(outputCard(page, 'doubled'), 'Values');
  await says(outputCard(page, 'doubled'), 'From 0 to 50257,');
  assert.equal(await outputCard(page, 'doubled').locator('.try-axis span').first().innerText(), '50257');

  await chooseFile(input, path('row.npy'));
  assert.deepEqual(numbers((await runAndSave(page)).doubled), numbers(expected.doubled).slice(0, 5));
  await says(region(page, 'Try it'), 'The example of ids has other sizes, so it got random values.');
  await chooseFile(input, path('../numpy/version-1.npy'));
  await says(input, /x takes \w+ × 5, but the array is 2 × 3 × 4/);
  const ids = inputCard(page, 'ids');
  await give(ids, 'NumPy', upload('ids.npy', writeNpy(new Tensor('float32', Float32Array.of(1.5)))));
  await says(ids, "ids is int64, which cannot hold the array's value 1.5");
});

inBoth('an endless run is cancelled, and the next one works', async ({ page, open }) => {
  await open(path('../api/counting.onnx'));
  const rounds = (count: bigint) => upload('rounds.npy', writeNpy(new Tensor('int64', BigInt64Array.of(count), [])));
  // This loads the model, so that Cancel meets the run.
  assert.deepEqual(numbers((await runAndSave(page)).y), [-1]);
  await give(inputCard(page, 'rounds'), 'NumPy', rounds(2n ** 62n));
  await press(page, 'Run the model');
  await press(page.locator('.try-actions'), 'Cancel');
  await says(region(page, 'Try it'), 'Cancelled');
  await chooseFile(inputCard(page, 'rounds'), rounds(4n));
  assert.deepEqual(numbers((await runAndSave(page)).y), [1]);
});
