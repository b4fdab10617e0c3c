// Our files beside torch.onnx.export's, in other runtimes. The comparison itself is Python.

import { join } from 'node:path';
import { setUpOracle, setUpUv } from '../../scripts/setup/python.ts';
import { attempt, root } from '../../scripts/setup/shell.ts';
import type { OperatorOptions } from './operators.ts';

export async function run(filters: string[], { opset }: OperatorOptions): Promise<number> {
  const command = ['-m', 'conformance.runtimes', '--uv', setUpUv(), '--opset', opset, ...filters];
  return attempt(setUpOracle(), command, { cwd: join(root, 'tests') }) ? 0 : 1;
}
