import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cache, run, say, toStderr } from './shell.ts';

/** Installs one package into a folder of its own in the cache, and gives the `node_modules` of that folder. */
export function setUpNpmPackage(name: string, version: string): string {
  const wanted = `${name}@${version}`;
  const folder = join(cache, 'npm', wanted.replace('/', '+'));
  const modules = join(folder, 'node_modules');
  // The stamp is written last, so that an interrupted installation is done again.
  const stamp = join(folder, 'installed');
  if (existsSync(stamp)) return modules;
  say(`installing ${wanted} into ${folder}`);
  mkdirSync(folder, { recursive: true });
  const flags = ['--ignore-scripts', '--save-exact', '--no-audit', '--no-fund'];
  run('npm', ['install', '--prefix', folder, ...flags, wanted], { ...toStderr, cwd: folder });
  writeFileSync(stamp, '');
  return modules;
}
