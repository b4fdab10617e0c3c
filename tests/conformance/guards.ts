// Models that branch on sizes, at other sizes. The comparison itself is Python, which drives operators/worker.ts.

import { join } from 'node:path';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { attempt, root } from '../../scripts/setup/shell.ts';
import type { OperatorOptions } from './operators.ts';

export async function run(_filters: string[], { seed }: OperatorOptions): Promise<number> {
  return attempt(setUpOracle(), ['-m', 'conformance.guards', '--seed', seed], { cwd: join(root, 'tests') }) ? 0 : 1;
}
