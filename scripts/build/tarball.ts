import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../setup/shell.ts';

/** Packs the last build into `folder`. From a copy without scripts, since `npm pack` always builds again. */
export function packAsBuilt(folder: string): string {
  const staged = join(folder, 'staged');
  rmSync(staged, { recursive: true, force: true });
  for (const path of ['pkg', 'README.md', 'LICENSE']) cpSync(join(root, path), join(staged, path), { recursive: true });
  const { scripts: _, ...manifest } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  writeFileSync(join(staged, 'package.json'), JSON.stringify(manifest));
  return join(folder, execFileSync('npm', ['pack', '--silent', staged], { cwd: folder, encoding: 'utf8' }).trim());
}
