import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from '../../scripts/setup/shell.ts';

export const fixtures = join(root, 'tests/fixtures');
export const convnet = join(fixtures, 'samples/torch-2.16/convnet.pt2');

/** Each sample that has a recorded case beside it, relative to `fixtures`. */
export const samples = readdirSync(join(fixtures, 'samples'), { recursive: true })
  .map((path) => `samples/${path}`)
  .filter((path) => existsSync(join(fixtures, `${path}.json`)))
  .sort();

const temporary: string[] = [];
process.on('exit', () => {
  for (const folder of temporary) rmSync(folder, { recursive: true, force: true });
});

/** A folder outside the checkout, removed when the process ends. */
export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'lowtorch-'));
  temporary.push(folder);
  return folder;
}
