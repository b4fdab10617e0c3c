// Single operators beside onnxruntime-web, both on the calling thread. tests/bench/operators declares the cases.

import { join } from 'node:path';
import { openHarness, workerFolder } from '../../tests/support/chromium.ts';
import { askOracle } from '../setup/python.ts';
import { cache, fail } from '../setup/shell.ts';
import { graphOperators } from './graph-operators.ts';
import type * as InPage from './operators-page.ts';
import type { BenchOptions } from './options.ts';
import { geometricMean, list, ratioOf, timeCells, times } from './ratios.ts';

const casesFolder = join(cache, 'operator-cases');

const LEAST_RATIO = 0.5;
const MAX_MEMORY = 3;
/**
 * Wasm memory grows by whole pages, and kernels keep some blocks of scratch whatever the operands. So smaller operands
 * count as this many bytes, or a case of a few hundred would be over any limit.
 */
const LEAST_OPERAND_BYTES = 2 ** 19;

interface Declared {
  name: string;
  operator: string;
  family: string;
  isKept: boolean;
  peerTruncates: boolean;
}

type Result = Declared & Awaited<ReturnType<typeof InPage.measure>>;

function memoryOf({ footprint }: Result): number {
  return footprint ? footprint.growth / Math.max(footprint.operands, LEAST_OPERAND_BYTES) : 0;
}

function row(name: string, ...cells: string[]): void {
  console.log(name.padEnd(52), ...cells.map((cell) => cell.padStart(10)));
}

function summarise(results: Result[]): void {
  const compared = results.flatMap((result) => {
    const ratio = ratioOf(result.times);
    return ratio === undefined ? [] : [{ ...result, ratio }];
  });
  const meanOf = (some: typeof compared) => times(geometricMean(some.map(({ ratio }) => ratio)));
  console.log();
  for (const family of new Set(compared.map(({ family }) => family))) {
    const members = compared.filter((result) => result.family === family);
    row(`${family}, ${members.length} cases`, meanOf(members));
  }
  const [slowest] = compared.sort((a, b) => a.ratio - b.ratio);
  if (slowest) {
    row(`geometric mean of ${compared.length} cases`, meanOf(compared));
    row(`least: ${slowest.name}`, times(slowest.ratio));
  }
  list(
    `under ${LEAST_RATIO}x`,
    compared.filter(({ ratio }) => ratio < LEAST_RATIO).map(({ name, ratio }) => `${name} ${times(ratio)}`),
  );
  list(
    `over ${MAX_MEMORY}x the memory of their inputs and outputs`,
    results
      .filter((result) => memoryOf(result) > MAX_MEMORY)
      .map((result) => `${result.name} ${times(memoryOf(result))}`),
  );
  list(
    'that onnxruntime-web cannot run, whose values are not checked',
    results.filter(({ peerError }) => peerError).map(({ name, peerError }) => `${name}: ${peerError}`),
  );
}

export async function raceOperators(filters: string[], options: BenchOptions): Promise<void> {
  const declared = askOracle<Declared[]>('bench.operators.write', [casesFolder, '--', ...filters]);
  const kept = declared.filter(({ isKept }) => isKept);
  if (kept.length === 0) fail(`no case matches. A name looks like ${declared[0]?.name}.`);
  const variant = options.only ?? 'relaxed';
  const harness = await openHarness<typeof InPage>(
    new URL('operators-page.ts', import.meta.url),
    workerFolder(new URL('operators-memory.ts', import.meta.url), variant),
    casesFolder,
  );
  const results: Result[] = [];
  try {
    console.log(`Chromium ${harness.version}, ${variant} SIMD, one thread, the least of up to ${options.runs} timings`);
    console.log(
      `Memory is the wasm's growth over the bytes of the operands, which count as ${LEAST_OPERAND_BYTES / 1024} KiB at least`,
    );
    row('case', 'lowtorch', 'peer', 'ratio', 'memory');
    const page = await harness.openPage(variant);
    for (const one of kept) {
      const result = { ...one, ...(await page.call('measure', one.name, one.peerTruncates, options.runs)) };
      results.push(result);
      row(one.name, ...timeCells(result.times), result.fault ? 'FAILED' : times(memoryOf(result)));
    }
    await page.close();
  } finally {
    await harness.close();
  }
  summarise(results);

  const faults = results.filter(({ fault }) => fault).map(({ name, fault }) => `${name}: ${fault}`);
  const uncovered = graphOperators().filter((name) => !declared.some(({ operator }) => operator === name));
  list('that fail or do not match', faults);
  if (uncovered.length > 0) fail(`tests/bench/operators/cases has no case of ${uncovered.join(', ')}`);
  if (faults.length > 0) fail('some cases fail, or do not match onnxruntime-web');
}
