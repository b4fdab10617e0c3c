import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { cache, root, run } from '../../scripts/setup/shell.ts';

/** A folder per model. tests/conformance/export_models.py says what each holds. */
export const modelsFolder = join(cache, 'models');

/** Exports the real models whose names contain one of the filters, unless that was done before. Gives their names. */
export function exportModels(filters: string[], { peer }: { peer: boolean }): string[] {
  const args = ['-m', 'conformance.export_models', modelsFolder, ...filters, ...(peer ? ['--peer'] : [])];
  run(setUpOracle(), args, { cwd: join(root, 'tests') });
  return readdirSync(modelsFolder).filter((name) => !filters.length || filters.some((part) => name.includes(part)));
}
