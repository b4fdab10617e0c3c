// The operators from outside the standard set. The comparison itself is Python, which drives operators/worker.ts.

import { join } from 'node:path';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { attempt, root } from '../../scripts/setup/shell.ts';
import type { OperatorOptions } from './operators.ts';

export async function run(filters: string[], { seed }: OperatorOptions): Promise<number> {
  const command = ['-m', 'conformance.extensions', '--seed', seed, ...filters];
  return attempt(setUpOracle(), command, { cwd: join(root, 'tests') }) ? 0 : 1;
}
