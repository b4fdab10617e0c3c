// Real models on real inputs, through the built page in Chromium.

import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { buildPage } from '../../scripts/build/page.ts';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { root } from '../../scripts/setup/shell.ts';
import { faultsOf } from '../support/accessibility.ts';
import { assertMatches, recordOf } from '../support/cases.ts';
import { launch } from '../support/chromium.ts';
import { exportModels, modelsFolder, sourceOf } from '../support/models.ts';
import { serveWith } from '../support/server.ts';
import {
  assertBoxes,
  assertNear,
  chooseFile,
  compare,
  type Detection,
  fill,
  give,
  inputCard,
  openToTry,
  outputCard,
  rankingOf,
  runAndSave,
  runModel,
  savedSound,
  says,
  write,
} from '../support/try.ts';
import { type Check, runChecks } from './checks.ts';
import { folder, recorded, recordRealInputs, recordTask, SENTENCE } from './real-inputs.ts';

const PATIENCE_MS = 180_000;

let photograph: string | undefined;

function exported(name: string): string {
  exportModels([name], { peer: false });
  return join(modelsFolder, sourceOf(name));
}

/** Opens a model alone, and gives the path of the photograph. */
async function openAlone(page: Page, name: string): Promise<string> {
  photograph ??= recordRealInputs();
  await openToTry(page, exported(name));
  return photograph;
}

/** Opens a model with its companions in one drop, and gives what its oracle expects. */
async function openWithFiles(page: Page, name: string) {
  const expected = recordTask(name);
  const companions = readdirSync(join(folder, name)).filter((file) => /(?<!^expected)\.json$/.test(file));
  await openToTry(page, expected.model ?? exported(name), ...companions.map((file) => join(folder, name, file)));
  await says(page, 'Set up from');
  return expected;
}

async function compareRun(page: Page, model: string): Promise<string> {
  const outputs = await runAndSave(page);
  const share = assertMatches(recordOf(Object.keys(outputs), outputs), recorded(model).outputs);
  return `matches, at ${(100 * share).toFixed(1)}% of the tolerance`;
}

async function compareWriting(page: Page, name: string): Promise<string> {
  const { prompt, count, text } = await openWithFiles(page, name);
  const written = await write(page, prompt, count);
  assert.equal(written.text, text);
  return `${JSON.stringify(text)}: ${written.tally.split('. ')[0]}`;
}

/** Each gives a line for the report, or throws. */
const CHECKS: Record<string, (page: Page) => Promise<string>> = {
  async 'resnet18 classifies'(page) {
    const image = await openAlone(page, 'resnet18');
    await give(inputCard(page, 'x'), 'Image', image);
    const comparison = await compareRun(page, 'resnet18');
    const card = page.getByRole('region', { name: /^Output / });
    await chooseFile(card, join(folder, 'labels.txt'));
    const [best] = await rankingOf(card, recorded('subject'));
    assert.match(best?.label ?? '', /^(tabby|\w+ cat)$/);
    return `sees "${best?.label}" with a probability of ${best?.probability.toFixed(3)}, and ${comparison}`;
  },
  async 'minilm embeds'(page) {
    await openAlone(page, 'minilm');
    const card = inputCard(page, 'input_ids');
    await give(card, 'Text', join(folder, 'tokenizer.json'));
    await card.getByRole('textbox').pressSequentially(SENTENCE);
    return `embeds typed text, and ${await compareRun(page, 'minilm')}`;
  },
  async 'minilm compares'(page) {
    const { pair, cosine } = await openWithFiles(page, 'minilm');
    const shown = await compare(page, pair);
    assertNear([shown], [cosine], 1e-4, 'the cosine');
    return `a cosine of ${shown}`;
  },
  'smollm2 writes': (page) => compareWriting(page, 'smollm2'),
  'distilgpt2 writes': (page) => compareWriting(page, 'distilgpt2'),
  async 'wav2vec2 transcribes'(page) {
    const { transcript } = await openWithFiles(page, 'wav2vec2');
    await chooseFile(inputCard(page, 'input_values'), join(folder, 'wav2vec2/speech.wav'));
    await runModel(page);
    assert.match(transcript, /\w+ \w+ \w+/);
    assert.equal(await page.getByLabel('Transcript').textContent(), transcript);
    return transcript;
  },
  async 'piper speaks'(page) {
    const { phonemes, rate, samples } = await openWithFiles(page, 'piper');
    await inputCard(page, 'input').getByRole('textbox').fill(phonemes);
    await inputCard(page, 'scales').getByRole('textbox').fill('0, 1, 0');
    await runModel(page);
    const saved = await savedSound(outputCard(page, 'output'));
    assert.equal(saved.rate, rate);
    assertNear(saved.samples, samples, 1e-3, 'a sample');
    return `${samples.length} samples at ${rate} Hz are onnxruntime's`;
  },
  async 'detr detects'(page) {
    const { photograph, threshold, boxes } = await openWithFiles(page, 'detr');
    await chooseFile(inputCard(page, 'pixel_values'), photograph);
    await runModel(page);
    const card = outputCard(page, 'pred_boxes');
    await fill(card, 'Threshold', `${threshold}`);
    assert.equal(boxes[0]?.label, 'cat');
    await assertBoxes(card, boxes);
    return boxes.map(({ label, score }: Detection) => `${label} ${score.toFixed(3)}`).join(', ');
  },
};

export async function run(filters: string[]): Promise<number> {
  await buildPage();
  const server = await serveWith(ISOLATION_HEADERS, [join(root, 'www/dist')]);
  const browser = await launch();
  const checks = Object.entries(CHECKS).map(
    ([title, check]): Check => [
      `${title} in the page`,
      async () => {
        const page = await browser.newPage();
        page.setDefaultTimeout(PATIENCE_MS);
        try {
          await page.goto(server.url);
          const line = await check(page);
          assert.deepEqual(await faultsOf(page, title), []);
          return line;
        } finally {
          await page.close();
        }
      },
    ],
  );
  try {
    return await runChecks(checks, filters);
  } finally {
    await browser.close();
    server.close();
  }
}
