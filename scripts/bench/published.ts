// ONNX files as people ship them, with the same file on both sides.

import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { openHarness } from '../../tests/support/chromium.ts';
import { askOracle, setUpUv } from '../setup/python.ts';
import { cache, fail, putFirstOnPath } from '../setup/shell.ts';
import { type BenchOptions, row } from './options.ts';
import type * as InPage from './published-page.ts';
import { geometricMean, list, ratioOf, timeCells, times } from './ratios.ts';
import { printProfile } from './speed.ts';

export const casesFolder = join(cache, 'published');
const downloadsFolder = join(cache, 'published-sources');

type Result = { name: string } & Awaited<ReturnType<typeof InPage.measure>>;

export function writeCases(filters: string[], ...flags: string[]): string[] {
  putFirstOnPath(dirname(setUpUv()));
  mkdirSync(downloadsFolder, { recursive: true });
  const args = [...flags, '--', casesFolder, ...filters];
  const names = askOracle<string[]>('conformance.published.write', args, downloadsFolder);
  return names.length > 0 ? names : fail('no file matches. tests/conformance/published/cases.py has their names.');
}

const open = () => openHarness<typeof InPage>(new URL('published-page.ts', import.meta.url), casesFolder);

function summarise(results: Result[]): void {
  const meanRow = (title: string, some: Result[]) => {
    const ratios = some.flatMap((result) => ratioOf(result.times) ?? []);
    row(title, `${ratios.length} of ${some.length}`, '', ratios.length > 0 ? times(geometricMean(ratios)) : '-');
  };
  console.log('\nGeometric means, over the files that both sides run');
  for (const kind of new Set(results.map(({ kind }) => kind))) {
    const members = results.filter((result) => result.kind === kind);
    meanRow(kind, members);
  }
  meanRow('all', results);
  const linesOf = (key: 'ourError' | 'peerError' | 'fault') =>
    results.filter((result) => result[key]).map((result) => `${result.name}: ${result[key]}`);
  list('that lowtorch cannot run', linesOf('ourError'));
  list('that onnxruntime-web cannot run', linesOf('peerError'));
  list('with wrong values', linesOf('fault'));
}

export async function racePublished(filters: string[], options: BenchOptions): Promise<void> {
  const names = writeCases(filters);
  const variant = options.only ?? 'relaxed';
  const harness = await open();
  const results: Result[] = [];
  try {
    const timing = `${options.threads} thread(s), the least of up to ${options.runs} timings`;
    console.log(`Chromium ${harness.version}, ${variant} SIMD, ${timing}`);
    row('file', 'lowtorch', 'onnxruntime-web', 'ratio', 'our distance', "the peer's");
    for (const name of names) {
      const page = await harness.openPage(variant);
      const hasExternalData = existsSync(join(casesFolder, name, 'model.onnx.data'));
      const result = { name, ...(await page.call('measure', name, hasExternalData, options)) };
      await page.close();
      results.push(result);
      const distances = [result.distances.ours, result.distances.peer].map((value) => value?.toExponential(1) ?? '-');
      row(name, ...timeCells(result.times), ...distances, ...(result.fault ? ['WRONG'] : []));
    }
  } finally {
    await harness.close();
  }
  summarise(results);
  if (results.some(({ fault }) => fault)) fail("some files do not give native onnxruntime's values");
}

export async function profilePublished(filters: string[], options: BenchOptions): Promise<void> {
  const names = writeCases(filters);
  const harness = await open();
  try {
    for (const name of names) {
      const page = await harness.openPage(options.only ?? 'relaxed');
      await page.call('profile', name, options).then(
        (steps) => printProfile(name, steps),
        (error) => console.log(`${name} does not run: ${error.message.split('\n')[0]}`),
      );
      await page.close();
    }
  } finally {
    await harness.close();
  }
}
