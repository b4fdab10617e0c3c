// What sessions cost each other, in time and in memory.

import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openHarness } from '../../tests/support/chromium.ts';
import { temporaryFolder } from '../../tests/support/fixtures.ts';
import { convertOnCommandLine, generatedModel } from '../../tests/support/generated-models.ts';
import { exportModels, modelsFolder, sourceOf } from '../../tests/support/models.ts';
import { greedyModel, runGreedily, squareModel, tinyModel } from '../../tests/support/neighbours.ts';
import { watchMemory } from '../../tests/support/shared-memory.ts';
import type * as InPage from './neighbours-page.ts';
import { type BenchOptions, row } from './options.ts';

const WORKS: Record<string, InPage.Work> = {
  'a product of 4096 x 4096': { kind: 'square', source: 'product.onnx', size: 4096 },
  'a softmax of 8192 x 8192': { kind: 'square', source: 'softmax.onnx', size: 8192 },
  'a transpose of 8192 x 8192': { kind: 'square', source: 'transpose.onnx', size: 8192 },
  'run ViT-Base': { kind: 'example', source: 'vit.pt2' },
  'create ViT-Base': { kind: 'create', source: 'vit.pt2' },
  'convert ViT-Base to int8': { kind: 'int8', source: 'vit.pt2' },
  'convert 50,000 nodes': { kind: 'convert', source: 'long.pt2' },
  'create 50,000 nodes': { kind: 'create', source: 'long.pt2' },
  'inspect 50,000 nodes': { kind: 'inspect', source: 'long.pt2' },
  'convert 50,000 nodes of ONNX': { kind: 'convert', source: 'long.onnx' },
  'create 50,000 nodes of ONNX': { kind: 'create', source: 'long.onnx' },
  'inspect 50,000 nodes of ONNX': { kind: 'inspect', source: 'long.onnx' },
};

function modelFolder(): string {
  const folder = temporaryFolder();
  const [vit = ''] = exportModels(['vit_base'], { peer: false });
  symlinkSync(join(modelsFolder, sourceOf(vit)), join(folder, 'vit.pt2'));
  symlinkSync(generatedModel('long', 50_000), join(folder, 'long.pt2'));
  convertOnCommandLine(join(folder, 'long.pt2'), join(folder, 'long.onnx'));
  writeFileSync(join(folder, 'tiny.onnx'), tinyModel());
  writeFileSync(join(folder, 'product.onnx'), squareModel('MatMul'));
  writeFileSync(join(folder, 'softmax.onnx'), squareModel('Softmax', ['x']));
  writeFileSync(join(folder, 'transpose.onnx'), squareModel('Transpose', ['x']));
  return folder;
}

async function weighSessions(pages: () => number, threads: number): Promise<void> {
  const { InferenceSession } = await import('lowtorch');
  const memory = () => `${Math.round((pages() * 2 ** 16) / 1e6)} MB`;
  const [small = ''] = exportModels(['mobilenet_v3_large'], { peer: false });
  // It keeps the wasm from being replaced by a fresh one.
  const keeper = await InferenceSession.create(tinyModel(), { threads });
  for (let count = 0; count < 1000; count++)
    await InferenceSession.create(join(modelsFolder, sourceOf(small)), { threads });
  row('1,000 dropped MobileNets', memory());
  const sessions = await Promise.all(
    Array.from({ length: 10 }, () => InferenceSession.create(greedyModel(), { threads })),
  );
  const results = [];
  for (const session of sessions) results.push(await runGreedily(session, 1000));
  results.push(...(await Promise.all(sessions.map((session) => runGreedily(session, 1000)))));
  row('ten sessions of 1 GB, twice', memory(), `${results.filter(Boolean).length} of 20 right`);
  await Promise.all([keeper, ...sessions].map((session) => session.release()));
}

export async function timeNeighbours(filters: string[], { only, threads }: BenchOptions): Promise<void> {
  const isKept = (name: string) => filters.length === 0 || filters.some((part) => name.includes(part));
  const folder = modelFolder();
  const { longestWait } = await import('./neighbours-page.ts');
  const harness = await openHarness<typeof InPage>(new URL('neighbours-page.ts', import.meta.url), folder);
  try {
    // Only now, since it changes every worker that starts, and esbuild has one.
    if (isKept('memory')) await weighSessions(watchMemory(), threads);
    console.log(`${threads} thread(s). Each cell is the longest tiny run / the other work, in milliseconds`);
    row('behind', 'Node', 'Chromium');
    const tab = await harness.openPage(only ?? 'relaxed');
    for (const [name, work] of Object.entries(WORKS).filter(([name]) => isKept(name))) {
      const inNode = await longestWait(
        join(folder, 'tiny.onnx'),
        { ...work, source: join(folder, work.source) },
        threads,
      );
      const inPage = await tab.call('longestWait', 'tiny.onnx', work, threads);
      row(name, ...[inNode, inPage].map(([took, longest]) => `${longest.toFixed(0)} / ${took.toFixed(0)}`));
    }
  } finally {
    await harness.close();
  }
}
