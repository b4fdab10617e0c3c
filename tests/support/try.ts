// Steps of a user in the Try it view.

import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { cast, type Tensor } from 'lowtorch';
import { readNpz } from 'lowtorch/numpy';
import type { Locator, Page } from 'playwright-core';
import { downloadBy, drop, openTab, pick, region } from './page.ts';

export const inputCard = (page: Page, name: string) => region(page, `Input ${name}`);
export const outputCard = (page: Page, name: string) => region(page, `Output ${name}`);
export const press = (scope: Page | Locator, name: string) => scope.getByRole('button', { name, exact: true }).click();

export const says = (scope: Page | Locator, text: string | RegExp) => scope.getByText(text).waitFor();
export const numbers = (tensor?: Tensor) => [...cast(tensor as Tensor, 'float64').data];
export const upload = (name: string, content: string | Uint8Array) => ({
  name,
  mimeType: '',
  buffer: Buffer.from(content),
});

export function assertNear(got: ArrayLike<number>, wanted: ArrayLike<number>, tolerance: number, what: string): void {
  assert.equal(got.length, wanted.length, what);
  const worst = Array.from(got).reduce(
    (worst, value, at) => Math.max(worst, Math.abs(value - (wanted[at] as number))),
    0,
  );
  assert.ok(worst <= tolerance, `${what} is off by ${worst}`);
}

export async function fill(scope: Locator, label: string | RegExp, value: string): Promise<void> {
  await scope.getByRole('spinbutton', { name: label }).fill(value);
  await scope.page().keyboard.press('Tab');
}

/** `across` is the distance from the card's left edge, so that a negative one misses the card. */
export async function dropOn(card: Locator, path: string, across = 30): Promise<void> {
  await card.getByRole('heading').scrollIntoViewIfNeeded();
  const { x = 0, y = 0 } = (await card.boundingBox()) ?? {};
  await drop(card.page(), [path], { x: x + across, y: y + 20 });
}

export async function openToTry(page: Page, model: string, ...companions: string[]): Promise<void> {
  await pick(page, model, ...companions);
  await page.getByRole('heading', { name: basename(model) }).waitFor();
  await openTab(page, 'Try it');
}

type Upload = Parameters<Locator['setInputFiles']>[0];

export const chooseFile = (card: Locator, file: Upload) => card.locator('input[type=file]').setInputFiles(file);

/** Switches an input to a kind, and gives it a file. */
export async function give(card: Locator, kind: string, file: Upload): Promise<void> {
  await press(card, kind);
  await chooseFile(card, file);
}

export async function runModel(page: Page): Promise<void> {
  await press(page, 'Run the model');
  const failure = page.getByRole('alert').filter({ hasText: 'The run failed' });
  await page
    .getByText(/Ran in [\d.]+ ms/)
    .or(failure)
    .waitFor();
  if (await failure.isVisible()) throw new Error(await failure.innerText());
}

/** Gives the outputs as the page saves them. */
export async function runAndSave(page: Page): Promise<Record<string, Tensor>> {
  await runModel(page);
  return readNpz((await downloadBy(page.getByRole('button', { name: 'Save as .npz' }))).bytes);
}

/** Waits until `label` is first. */
export async function rankingOf(card: Locator, label: string): Promise<{ label: string; probability: number }[]> {
  const rows = card.getByRole('list', { name: 'Top classes' }).getByRole('listitem');
  await rows.first().getByText(label, { exact: true }).waitFor();
  return (await rows.allTextContents()).map((text) => {
    const [, label = '', percent] = /^(.*) ([\d.]+)%$/.exec(text) ?? [];
    return { label, probability: Number(percent) / 100 };
  });
}

export const writer = (page: Page) => region(page, 'Write a text');
export const writtenText = (page: Page) => writer(page).getByLabel('Written text').textContent();

/** Gives the text, and the line below it, once the model has ended. */
export async function write(page: Page, prompt: string, maxTokens: number) {
  const card = writer(page);
  await card.getByLabel('Prompt').fill(prompt);
  await fill(card, 'Most tokens', `${maxTokens}`);
  await press(card, 'Write');
  const tally = card.locator('.try-note', { has: page.getByRole('status').getByText(/./) });
  await tally.or(card.getByRole('alert')).waitFor();
  if (!(await tally.isVisible())) throw new Error(await card.getByRole('alert').innerText());
  return { text: await writtenText(page), tally: await tally.innerText() };
}

export async function compare(page: Page, texts: string[]): Promise<number> {
  const card = region(page, 'Compare two texts');
  await card.getByLabel('First text').fill(texts[0] as string);
  await card.getByLabel('Second text').fill(texts[1] as string);
  await press(card, 'Compare');
  return Number(await card.getByLabel('Cosine').innerText());
}

export interface Detection {
  label: string;
  score: number;
  corners: number[];
}

/** Waits for as many boxes as are wanted. The table rounds a score to 0.1%, and a corner to a pixel. */
export async function assertBoxes(card: Locator, wanted: Detection[]): Promise<void> {
  const outlines = card.locator('.try-box');
  await outlines.nth(wanted.length - 1).waitFor();
  await outlines.nth(wanted.length).waitFor({ state: 'detached' });
  const more = card.getByRole('button', { name: /^Show/ });
  while (await more.isVisible()) await more.click();
  const rows = await card.getByRole('table', { name: 'Boxes' }).locator('tbody tr').allInnerTexts();
  const cells = rows.map((row) => row.split('\t').map((cell) => cell.trim()));
  assert.deepEqual(
    cells.map(([label]) => label),
    wanted.map(({ label }) => label),
  );
  const scores = cells.map(([, score = '']) => Number.parseFloat(score) / 100);
  assertNear(
    scores,
    wanted.map(({ score }) => score),
    0.0006,
    'a score',
  );
  const corners = cells.flatMap(([, , text = '']) => text.split(',').map(Number));
  assertNear(
    corners,
    wanted.flatMap(({ corners }) => corners),
    0.51,
    'a corner',
  );
}

/** Saves the sound of an output, and reads that file. */
export async function savedSound(card: Locator) {
  const { bytes, name } = await downloadBy(card.getByRole('button', { name: 'Save as WAV' }));
  assert.deepEqual([bytes.toString('latin1', 0, 4), bytes.readUInt32LE(4)], ['RIFF', bytes.length - 8]);
  assert.deepEqual(
    [bytes.toString('latin1', 8, 16), bytes.readUInt16LE(20), bytes.readUInt16LE(22)],
    ['WAVEfmt ', 1, 1],
  );
  assert.deepEqual([bytes.toString('latin1', 36, 40), bytes.readUInt16LE(34)], ['data', 16]);
  const samples = Array.from(
    { length: bytes.readUInt32LE(40) / 2 },
    (_, at) => bytes.readInt16LE(44 + 2 * at) / 32_767,
  );
  return { name, rate: bytes.readUInt32LE(24), samples };
}
