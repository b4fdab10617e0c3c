// Runs beside onnxruntime-web in one Chromium.

import { openHarness } from '../../tests/support/chromium.ts';
import { exportModels, modelsFolder, sourceOf } from '../../tests/support/models.ts';
import type * as InPage from './in-page.ts';
import { type BenchOptions, row } from './options.ts';

export async function race(filters: string[], options: BenchOptions): Promise<void> {
  const names = exportModels(filters, { peer: true });
  const variant = options.only ?? 'relaxed';
  const harness = await openHarness<typeof InPage>(new URL('in-page.ts', import.meta.url), modelsFolder);
  try {
    console.log(`Chromium ${harness.version}, ${variant} SIMD, medians of ${options.runs} runs`);
    row('model', 'lowtorch', 'onnxruntime-web', 'ratio');
    let product = 1;
    for (const name of names) {
      const page = await harness.openPage(variant);
      const { ours, peer, ratio } = await page.call('race', name, sourceOf(name), options.runs);
      await page.close();
      row(name, `${ours.toFixed(1)} ms`, `${peer.toFixed(1)} ms`, `${ratio.toFixed(2)}x`);
      product *= ratio;
    }
    row('geometric mean', '', '', `${(product ** (1 / names.length)).toFixed(2)}x`);
  } finally {
    await harness.close();
  }
}
