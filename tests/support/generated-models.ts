// Models that are made to a size, once, into the cache.

import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { root, run } from '../../scripts/setup/shell.ts';
import { modelsFolder } from './models.ts';

/** A long model's size is in nodes, and a huge one's in megabytes. */
export function generatedModel(kind: 'long' | 'huge', size: number): string {
  const path = join(modelsFolder, `${kind}-${size}.pt2`);
  mkdirSync(modelsFolder, { recursive: true });
  if (!existsSync(path)) {
    run(setUpOracle(), ['-m', `conformance.${kind}_model`, String(size), path], { cwd: join(root, 'tests') });
  }
  return path;
}

/** The peak is that of the whole process, workers included. */
export function convertOnCommandLine(model: string, output: string): { seconds: number; peakMegabytes: number } {
  const report = 'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))';
  const args = ['--import', report, join(root, 'pkg/dist/cli.js'), 'convert', model, '-o', output];
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  if (status !== 0) throw new Error(stderr);
  return { seconds: (performance.now() - start) / 1000, peakMegabytes: (Number(stderr) * 1024) / 1e6 };
}
