// Models beyond the limits of protobuf and of wasm's memory.

import assert from 'node:assert/strict';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { InferenceSession } from 'lowtorch';
import { chromium } from 'playwright-core';
import { buildPage } from '../../scripts/build/page.ts';
import { setUpBrowser } from '../../scripts/setup/browser.ts';
import { root } from '../../scripts/setup/shell.ts';
import { assertMatches } from '../support/cases.ts';
import { launch } from '../support/chromium.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { convertOnCommandLine, generatedModel } from '../support/generated-models.ts';
import { refused } from '../support/refusals.ts';
import { serve } from '../support/server.ts';
import { type Check, runChecks } from './checks.ts';
import { runInOnnxruntime } from './onnxruntime.ts';

const MAX_PEAK_MEGABYTES = 400;

function compareInOnnxruntime(onnx: string, model: string): string {
  const recorded = model.replace(/pt2$/, 'json');
  const [outputs] = runInOnnxruntime(onnx, [recorded]);
  const share = assertMatches(outputs, JSON.parse(readFileSync(recorded, 'utf8')).outputs);
  return `matches in onnxruntime, at ${(100 * share).toFixed(1)}% of the tolerance`;
}

/** Each may write into `folder`, and gives a line for the report or throws. */
const CHECKS: Record<string, (model: string, folder: string) => Promise<string>> = {
  async 'command line'(model, folder) {
    const { seconds, peakMegabytes } = convertOnCommandLine(model, join(folder, 'model.onnx'));
    assert.ok(peakMegabytes < MAX_PEAK_MEGABYTES, `the peak is ${peakMegabytes} MB`);
    const comparison = compareInOnnxruntime(join(folder, 'model.onnx'), model);
    return `takes ${seconds.toFixed(1)} s and ${peakMegabytes.toFixed(0)} MB, and ${comparison}`;
  },
  async session(model) {
    await refused(InferenceSession.create(model), 'LIMIT', '4.68 GB');
    return 'is refused with the memory that it needs';
  },
  async 'private window'(model) {
    await buildPage();
    const [server, browser] = [await serve(join(root, 'www/dist')), await launch()];
    try {
      const page = await browser.newPage();
      page.setDefaultTimeout(600_000);
      // No test can answer the browser's dialog, so this folder only counts bytes.
      await page.addInitScript(`window.sizes = {};
        const file = (name) => new WritableStream({ write: ({ length }) => void (sizes[name] = (sizes[name] ?? 0) + length) });
        window.showDirectoryPicker = async () => ({
          async *keys() {},
          getFileHandle: async (name) => ({ createWritable: async () => file(name) }),
        });`);
      await page.goto(server.url);
      await page.locator('input[type=file]').first().setInputFiles(model);
      await page.getByRole('button', { name: 'Convert into a folder' }).click();
      await page.getByText(/^Saved /).waitFor();
      const size = await page.evaluate<number>(`sizes['huge-4600.onnx.data']`);
      assert.ok(size > 4.68e9, `${size} bytes`);
      return 'finds no room for a Blob, and converts into a folder';
    } finally {
      await browser.close();
      server.close();
    }
  },
  async page(model, folder) {
    await buildPage();
    const server = await serve(join(root, 'www/dist'));
    // With a profile, as users have. A private window keeps all its Blobs in memory.
    const browser = await chromium.launchPersistentContext(join(folder, 'profile'), { executablePath: setUpBrowser() });
    try {
      const page = await browser.newPage();
      page.setDefaultTimeout(600_000);
      await page.goto(server.url);
      await page.locator('input[type=file]').first().setInputFiles(model);
      const names: string[] = [];
      for (const name of [/^Download ONNX/, /^Download its weights/]) {
        const button = page.getByRole('button', { name }).first();
        await button.or(page.getByRole('alert')).waitFor();
        assert.deepEqual(await page.getByRole('alert').allInnerTexts(), []);
        const [download] = await Promise.all([page.waitForEvent('download'), button.click()]);
        names.push(download.suggestedFilename());
        await download.saveAs(join(folder, download.suggestedFilename()));
        await download.delete();
      }
      return compareInOnnxruntime(join(folder, names[0] as string), model);
    } finally {
      await browser.close();
      server.close();
    }
  },
};

export function run(filters: string[]): Promise<number> {
  const checks = Object.entries(CHECKS).map(
    ([name, check]): Check => [
      `4.6 GB, ${name}`,
      () => {
        const folder = temporaryFolder();
        return check(generatedModel('huge', 4600), folder).finally(() => rmSync(folder, { recursive: true }));
      },
    ],
  );
  return runChecks(checks, filters);
}
