import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { cache, fail, root, run, say } from '../../scripts/setup/shell.ts';
import table from '../conformance/models.json' with { type: 'json' };

/** A folder per model. tests/conformance/export_models.py says what each holds. */
export const modelsFolder = join(cache, 'models');

/** The file that lowtorch opens, from `modelsFolder`. */
export const sourceOf = (name: string) =>
  `${name}/${'file' in table[name as keyof typeof table] ? 'peer.onnx' : 'model.pt2'}`;

/** A filter is a part of a name, `headline` for the six models of the README, or `others`. None keeps all. */
export function modelsNamed(filters: string[]): string[] {
  const groupOf = (name: string) => ('headline' in table[name as keyof typeof table] ? 'headline' : 'others');
  const isKept = (name: string) => filters.some((part) => name.includes(part) || part === groupOf(name));
  return Object.keys(table).filter((name) => filters.length === 0 || isKept(name));
}

export function exportModels(filters: string[], { peer }: { peer: boolean }): string[] {
  const names = modelsNamed(filters);
  if (names.length === 0) fail(`no model matches. The models are ${modelsNamed([]).join(', ')}.`);
  // Starting PyTorch takes seconds, even with nothing to export.
  const missing = names.filter((name) => !existsSync(join(modelsFolder, peer ? `${name}/peer.json` : sourceOf(name))));
  if (missing.length > 0) {
    const args = ['-m', 'conformance.export_models', modelsFolder, ...missing, ...(peer ? ['--peer'] : [])];
    run(setUpOracle(), args, { cwd: join(root, 'tests') });
  }
  for (const name of names.filter((name) => peer && !existsSync(join(modelsFolder, name, 'peer.onnx')))) {
    say(`torch.onnx.export fails on ${name}, so the peer gets our file`);
    const paths = [join(modelsFolder, sourceOf(name)), '-o', join(modelsFolder, name, 'peer.onnx')];
    run(process.execPath, [join(root, 'pkg/dist/cli.js'), 'convert', ...paths], { stdio: ['ignore', 'ignore', 2] });
  }
  return names;
}
