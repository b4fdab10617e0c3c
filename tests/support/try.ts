// Steps of a user in the Try it view.

import { basename } from 'node:path';
import type { Tensor } from 'lowtorch';
import { readNpz } from 'lowtorch/numpy';
import type { Locator, Page } from 'playwright-core';
import { downloadBy, openTab, pick, region } from './page.ts';

export const inputCard = (page: Page, name: string) => region(page, `Input ${name}`);
export const outputCard = (page: Page, name: string) => region(page, `Output ${name}`);
export const press = (scope: Page | Locator, name: string) => scope.getByRole('button', { name, exact: true }).click();

export async function openToTry(page: Page, model: string): Promise<void> {
  await pick(page, model);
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

/** Gives the outputs as the page saves them. */
export async function runAndSave(page: Page): Promise<Record<string, Tensor>> {
  await press(page, 'Run the model');
  const failure = page.getByRole('alert').filter({ hasText: 'The run failed' });
  await page
    .getByText(/Ran in [\d.]+ ms/)
    .or(failure)
    .waitFor();
  if (await failure.isVisible()) throw new Error(await failure.innerText());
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
