// Operators and hand-written cases. The comparison itself is Python, which drives operators/worker.ts.

import { setUpOracle } from '../../scripts/setup/python.ts';
import { attempt } from '../../scripts/setup/shell.ts';

export interface OperatorOptions {
  seed: string;
  opset: string;
}

export async function run(filters: string[], { seed, opset }: OperatorOptions): Promise<number> {
  return attempt(setUpOracle(), ['tests/operators.py', '--seed', seed, '--opset', opset, ...filters]) ? 0 : 1;
}
