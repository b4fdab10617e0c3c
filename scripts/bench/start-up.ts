// The time to the first result, and the size of the wasm's memory, which never shrinks.

import { openHarness } from '../../tests/support/chromium.ts';
import { fixtures } from '../../tests/support/fixtures.ts';
import { median } from '../../tests/support/median.ts';
import { exportModels, modelsFolder, sourceOf } from '../../tests/support/models.ts';
import { watchMemory } from './memory.ts';
import { type BenchOptions, row } from './options.ts';
import { geometricMean } from './ratios.ts';
import type * as InPage from './start-up-page.ts';

const FRESH_PAGES = 3;

const open = () => openHarness<typeof InPage>(new URL('start-up-page.ts', import.meta.url), modelsFolder, fixtures);

export async function startUp(filters: string[], { only, threads }: BenchOptions): Promise<void> {
  const names = exportModels(filters, { peer: true });
  const harness = await open();
  const once = async (library: 'lowtorch' | 'onnxruntime-web', name: string, model: string) => {
    const tab = await harness.openPage(only ?? 'relaxed');
    const megabytes = await watchMemory(tab.page);
    const figures = [await tab.call('firstResult', library, name, model, threads), await megabytes()] as const;
    await tab.close({ usesLowtorch: library === 'lowtorch' });
    return figures;
  };
  try {
    console.log(`Chromium ${harness.version}, ${threads} thread(s). Each cell is ours / that of onnxruntime-web`);
    row('model', 'first result, ms', 'share', 'peak memory, MB');
    const shares = [];
    for (const name of names) {
      const pairs: (readonly [number, number])[][] = [];
      for (let page = 0; page < FRESH_PAGES; page++) {
        pairs.push([
          await once('lowtorch', name, sourceOf(name)),
          await once('onnxruntime-web', name, `${name}/peer.onnx`),
        ]);
      }
      const both = (figure: 0 | 1) =>
        [0, 1].map((side) => Math.round(median(pairs.map((pair) => pair[side]?.[figure] ?? 0))));
      const [ours = 0, peer = 0] = both(0);
      row(name, both(0).join(' / '), (ours / peer).toFixed(2), both(1).join(' / '));
      shares.push(ours / peer);
    }
    row('geometric mean', '', geometricMean(shares).toFixed(2));
  } finally {
    await harness.close();
  }
}

export async function steadyMemory(_: string[], { only, threads }: BenchOptions): Promise<void> {
  const [name = ''] = exportModels(['minilm'], { peer: false });
  const harness = await open();
  try {
    const tab = await harness.openPage(only ?? 'relaxed');
    const megabytes = await watchMemory(tab.page);
    for (const [runs, done] of [
      [100, 100],
      [400, 500],
      [500, 1000],
    ] as const) {
      await tab.call('runLengths', name, sourceOf(name), runs, threads);
      row(`${name}, ${done} runs`, `${(await megabytes()).toFixed(1)} MB`);
    }
    await tab.close();
    for (const model of ['convnet.pt2', 'attention.traced.pt', 'cond.pt2']) {
      const fresh = await harness.openPage(only ?? 'relaxed');
      const [sizes, megabytes] = [[] as string[], await watchMemory(fresh.page)];
      for (const cycles of [100, 400, 500]) {
        await fresh.call('cycle', `samples/torch-2.15/${model}`, cycles, threads);
        sizes.push(`${(await megabytes()).toFixed(2)} MB`);
      }
      row(`${model}, cycles`, ...sizes);
      await fresh.close();
    }
  } finally {
    await harness.close();
  }
}
