// How long a conversion takes, and how good its file is.

import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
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

export function timeLongModels(): void {
  mkdirSync(modelsFolder, { recursive: true });
  row('nodes', 'conversion', 'per node');
  for (const nodes of [5_000, 50_000]) {
    const model = join(modelsFolder, `long-${nodes}.pt2`);
    if (!existsSync(model)) numbersFrom(setUpOracle(), '-m', 'conformance.long_model', String(nodes), model);
    const seconds = secondsToConvert(model);
    row(String(nodes), `${seconds.toFixed(2)} s`, `${((seconds / nodes) * 1e6).toFixed(0)} µs`);
  }
}
