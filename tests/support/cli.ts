import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { root } from '../../scripts/setup/shell.ts';

export const cli = join(root, 'pkg/dist/cli.js');

export function lowtorchIn(cwd: string) {
  return (expectedStatus: number, ...args: string[]) => {
    const result = spawnSync(process.execPath, [cli, ...args], { cwd, encoding: 'utf8' });
    assert.equal(result.status, expectedStatus, `lowtorch ${args.join(' ')}: ${result.stderr}`);
    return result;
  };
}

export const lowtorch = lowtorchIn(process.cwd());

export const json = (...args: string[]) => JSON.parse(lowtorch(0, ...args, '--json').stdout);
