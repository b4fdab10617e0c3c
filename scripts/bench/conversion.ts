// How long a conversion takes, and how good its file is.

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../../tests/support/fixtures.ts';
import { convertOnCommandLine, generatedModel } from '../../tests/support/generated-models.ts';
import { median } from '../../tests/support/median.ts';
import { exportModels, modelsFolder, sourceOf } from '../../tests/support/models.ts';
import { setUpOracle } from '../setup/python.ts';
import { root } from '../setup/shell.ts';
import { type BenchOptions, row } from './options.ts';

const FRESH_PROCESSES = 5;

function numbersFrom(command: string, ...args: string[]): number[] {
  const text = execFileSync(command, args, { cwd: join(root, 'tests'), encoding: 'utf8' });
  return text.split(' ').map(Number);
}

function secondsToConvert(model: string): number {
  const once = () => numbersFrom(process.execPath, 'conformance/time-conversion.mjs', model);
  return median(Array.from({ length: FRESH_PROCESSES }, once).flat());
}

export function compareFiles(filters: string[], { runs }: BenchOptions): void {
  const names = exportModels(filters, { peer: true });
  console.log('Each cell is ours / that of torch.onnx.export');
  row('model', 'conversion, s', 'file, MB', 'onnxruntime, ms');
  for (const name of names) {
    const [folder, source, ours] = [
      join(modelsFolder, name),
      join(modelsFolder, sourceOf(name)),
      join(root, 'target/bench.onnx'),
    ];
    execFileSync(process.execPath, [join(root, 'pkg/dist/cli.js'), 'convert', source, '-o', ours]);
    const figures = numbersFrom(setUpOracle(), '-m', 'conformance.peer_files', folder, ours, `--runs=${runs}`);
    const seconds = [
      secondsToConvert(source),
      JSON.parse(readFileSync(join(folder, 'peer.json'), 'utf8')).seconds ?? Number.NaN,
    ];
    const pair = (both: number[], unit: number, digits: number) =>
      both.map((one) => (one / unit).toFixed(digits)).join(' / ');
    row(name, pair(seconds, 1, 2), pair(figures.slice(0, 2), 1e6, 2), pair(figures.slice(2), 1, 1));
  }
}

/** Each size is ten times the one before. */
export function timeScaling(): void {
  const output = join(temporaryFolder(), 'model.onnx');
  row('model', 'command line', 'peak memory');
  for (const [kind, unit, sizes] of [
    ['long', 'nodes', [5_000, 50_000]],
    ['huge', 'MB', [460, 4_600]],
  ] as const) {
    for (const size of sizes) {
      const runs = Array.from({ length: 3 }, () => convertOnCommandLine(generatedModel(kind, size), output));
      const [seconds, peak] = [
        median(runs.map((run) => run.seconds)),
        Math.max(...runs.map((run) => run.peakMegabytes)),
      ];
      row(`${size} ${unit}`, `${seconds.toFixed(2)} s`, `${peak.toFixed(0)} MB`);
    }
  }
}
