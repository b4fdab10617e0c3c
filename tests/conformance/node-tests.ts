// ONNX's node tests. The comparison itself is Python, which drives operators/worker.ts.

import { join } from 'node:path';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { attempt, root } from '../../scripts/setup/shell.ts';

export async function run(filters: string[]): Promise<number> {
  const passes = (...options: string[]) =>
    attempt(setUpOracle(), ['-m', 'conformance.node_tests', ...options, ...filters], { cwd: join(root, 'tests') });
  return [passes(), passes('--own')].filter((passed) => !passed).length;
}
