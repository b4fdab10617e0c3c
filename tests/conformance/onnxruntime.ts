import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { root } from '../../scripts/setup/shell.ts';
import type { Recorded } from '../support/cases.ts';

/** Checks a file with `full_check`, and gives its outputs for each recorded case. */
export function runInOnnxruntime(onnx: string, cases: string[]): Recorded[][] {
  const options = { cwd: join(root, 'tests'), encoding: 'utf8', maxBuffer: 2 ** 28, stdio: 'pipe' } as const;
  return JSON.parse(execFileSync(setUpOracle(), ['-m', 'conformance.run_onnx', onnx, ...cases], options));
}
