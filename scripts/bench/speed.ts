// Runs beside onnxruntime-web in one Chromium.

import type { Profile } from 'lowtorch';
import { openHarness } from '../../tests/support/chromium.ts';
import { exportModels, modelsFolder, sourceOf } from '../../tests/support/models.ts';
import type * as InPage from './in-page.ts';
import { type BenchOptions, row } from './options.ts';

export async function race(filters: string[], options: BenchOptions): Promise<void> {
  const names = exportModels(filters, { peer: true });
  const variant = options.only ?? 'relaxed';
  const harness = await openHarness<typeof InPage>(new URL('in-page.ts', import.meta.url), modelsFolder);
  try {
    console.log(
      `Chromium ${harness.version}, ${variant} SIMD, ${options.threads} thread(s), medians of ${options.runs} runs`,
    );
    row('model', 'lowtorch', 'onnxruntime-web', 'ratio');
    let product = 1;
    for (const name of names) {
      const page = await harness.openPage(variant);
      const { ours, peer, ratio } = await page.call('race', name, sourceOf(name), options.runs, options.threads);
      await page.close();
      row(name, `${ours.toFixed(1)} ms`, `${peer.toFixed(1)} ms`, `${ratio.toFixed(2)}x`);
      product *= ratio;
    }
    row('geometric mean', '', '', `${(product ** (1 / names.length)).toFixed(2)}x`);
  } finally {
    await harness.close();
  }
}

type Step = Profile['steps'][number];

/** The time of a model by kind of step. */
export function printProfile(name: string, steps: Step[]): void {
  const kindOf = (step: Step) => step.kernel;
  const total = (some: Step[], key: 'milliseconds' | 'flops') => some.reduce((sum, step) => sum + step[key], 0);
  const kinds = [...new Set(steps.map(kindOf))].map(
    (kind) => [kind, steps.filter((step) => kindOf(step) === kind)] as const,
  );
  kinds.sort((a, b) => total(b[1], 'milliseconds') - total(a[1], 'milliseconds'));
  for (const [title, some] of [[name, steps] as const, ...kinds]) {
    const [milliseconds, flops] = [total(some, 'milliseconds'), total(some, 'flops')];
    if (milliseconds < total(steps, 'milliseconds') / 100) break;
    const speed = flops > 0 ? `${(flops / milliseconds / 1e6).toFixed(1)} GFLOP/s` : '';
    row(some === steps ? title : `  ${title}`, `${some.length} steps`, `${milliseconds.toFixed(2)} ms`, speed);
  }
}

export async function profile(filters: string[], options: BenchOptions): Promise<void> {
  const harness = await openHarness<typeof InPage>(new URL('in-page.ts', import.meta.url), modelsFolder);
  try {
    for (const name of exportModels(filters, { peer: false })) {
      const page = await harness.openPage(options.only ?? 'relaxed');
      const steps = await page.call('profile', name, sourceOf(name), options.runs, options.threads);
      await page.close();
      printProfile(name, steps);
    }
  } finally {
    await harness.close();
  }
}
