// The main checks of Try it in Firefox.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { after, type TestContext, test } from 'node:test';
import type { Page } from 'puppeteer-core';
import { root } from '../../scripts/setup/shell.ts';
import { shown, startFirefox } from '../support/firefox.ts';
import { fixtures } from '../support/fixtures.ts';
import { serve } from '../support/server.ts';
import { assertNear } from '../support/try.ts';

const firefox = await startFirefox();
const server = await serve(join(root, 'www/dist'));
after(server.close);

const path = (name: string) => join(fixtures, 'try', name);
const language = JSON.parse(readFileSync(path('language/expected.json'), 'utf8'));
const media = JSON.parse(readFileSync(path('media/expected.json'), 'utf8'));

const labelled = (label: string) => `[aria-label="${label}"]`;
const click = (page: Page, text: string) => page.locator(`::-p-xpath(//button[normalize-space()="${text}"])`).click();
const type = (page: Page, label: string, text: string) => page.locator(labelled(label)).fill(text);

async function textOf(page: Page, selector: string): Promise<string> {
  return (await (await page.waitForSelector(selector))?.evaluate(({ textContent }) => textContent)) ?? '';
}

async function choose(page: Page, scope: string, ...names: string[]): Promise<void> {
  await (await page.waitForSelector(`${scope} input[type=file]` as 'input'))?.uploadFile(...names.map(path));
}

async function openPage(t: TestContext) {
  const page = await firefox.openPage(t, server.url);
  async function open(model: string, ...companions: string[]) {
    await choose(page, '', model, ...companions);
    await page.waitForSelector(`h1::-p-text(${basename(model)})`);
    await shown(page, 'Download ONNX');
    await click(page, 'Try it');
    await shown(page, 'Set up from');
  }
  return { page, open };
}

test('Firefox writes a text with a cache, and compares two texts', { timeout: 120_000 }, async (t) => {
  const { page, open } = await openPage(t);
  await open('language/cached.pt2', 'language/tokenizer.json', 'language/generation_config.json');
  await type(page, 'Prompt', language.prompt);
  await click(page, 'Write');
  await shown(page, 'The model ended the text.');
  assert.equal(await textOf(page, labelled('Written text')), language.beforeEnd);

  await open('language/numbered.pt2', 'language/tokenizer.json');
  await type(page, 'First text', language.pair[0]);
  await type(page, 'Second text', language.pair[1]);
  await click(page, 'Compare');
  assertNear([Number(await textOf(page, labelled('Cosine')))], [language.cosines.mean], 1e-4, 'the cosine');
});

test('Firefox draws boxes, reads speech and speaks', { timeout: 120_000 }, async (t) => {
  const { page, open } = await openPage(t);
  await open('media/yolo.onnx');
  await choose(page, labelled('Input x'), 'photo.png');
  await click(page, 'Run the model');
  const [best] = media.yolo;
  const row = await textOf(page, `${labelled('Boxes')} tbody tr`);
  assert.equal(
    row,
    `${media.names[best.index]}${(100 * best.score).toFixed(1)}%${best.corners.map(Math.round).join(', ')}`,
  );
  await choose(page, labelled('Input x'), 'clear.png');
  await shown(page, 'The results of a run appear here.');

  await open('media/listener.pt2', 'media/vocab.json', 'media/preprocessor_config.json');
  await choose(page, labelled('Input input_values'), 'tones.wav');
  await click(page, 'Run the model');
  assert.equal(await textOf(page, labelled('Transcript')), media.transcript);

  await open('media/voice.onnx', 'media/voice.onnx.json');
  await type(page, 'Text for input', 'h');
  await click(page, 'Run the model');
  await page.evaluate(`{
    const { start } = AudioBufferSourceNode.prototype;
    AudioBufferSourceNode.prototype.start = function () {
      start.call(this);
      window.played = [this.buffer.sampleRate, ...this.buffer.getChannelData(0)];
    };
    undefined;
  }`);
  await click(page, 'Play');
  const [rate, ...samples] = (await (
    await page.waitForFunction(() => Reflect.get(window, 'played'))
  ).jsonValue()) as number[];
  const tones = [1, 0, 4, 0, 2].flatMap((id) =>
    Array.from({ length: 2000 }, (_, tick) => Math.sin((id * tick) / 200) / 2),
  );
  assert.equal(rate, 11_025);
  assertNear(samples, tones, 1e-4, 'a played sample');
});
