// Real models on real inputs, through the built page in Chromium.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { buildPage } from '../../scripts/build/page.ts';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { root } from '../../scripts/setup/shell.ts';
import { assertMatches, recordOf } from '../support/cases.ts';
import { launch } from '../support/chromium.ts';
import { exportModels, modelsFolder, sourceOf } from '../support/models.ts';
import { serveWith } from '../support/server.ts';
import { chooseFile, give, inputCard, openToTry, rankingOf, runAndSave } from '../support/try.ts';
import { type Check, runChecks } from './checks.ts';
import { folder, recorded, recordRealInputs, SENTENCE } from './real-inputs.ts';

async function compareRun(page: Page, model: string): Promise<string> {
  const outputs = await runAndSave(page);
  const share = assertMatches(recordOf(Object.keys(outputs), outputs), recorded(model).outputs);
  return `matches, at ${(100 * share).toFixed(1)}% of the tolerance`;
}

/** By model. Each gives a line for the report, or throws. */
const CHECKS: Record<string, (page: Page, photograph: string) => Promise<string>> = {
  async resnet18(page, photograph) {
    await give(inputCard(page, 'x'), 'Image', photograph);
    const comparison = await compareRun(page, 'resnet18');
    const card = page.getByRole('region', { name: /^Output / });
    await chooseFile(card, join(folder, 'labels.txt'));
    const [best] = await rankingOf(card, recorded('subject'));
    assert.match(best?.label ?? '', /^(tabby|\w+ cat)$/);
    return `sees "${best?.label}" with a probability of ${best?.probability.toFixed(3)}, and ${comparison}`;
  },
  async minilm(page) {
    const card = inputCard(page, 'input_ids');
    await give(card, 'Text', join(folder, 'tokenizer.json'));
    await card.getByRole('textbox').pressSequentially(SENTENCE);
    return `embeds typed text, and ${await compareRun(page, 'minilm')}`;
  },
};

export async function run(filters: string[]): Promise<number> {
  exportModels(Object.keys(CHECKS), { peer: false });
  const photograph = recordRealInputs();
  await buildPage();
  const server = await serveWith(ISOLATION_HEADERS, [join(root, 'www/dist')]);
  const browser = await launch();
  const checks = Object.entries(CHECKS).map(
    ([name, check]): Check => [
      `${name} in the page`,
      async () => {
        const page = await browser.newPage();
        try {
          await page.goto(server.url);
          await openToTry(page, join(modelsFolder, sourceOf(name)));
          return await check(page, photograph);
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
