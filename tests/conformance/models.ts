// Real models: converted by the built package, and compared with eager PyTorch in every executor.

import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { VARIANTS } from '../../scripts/build/wasm.ts';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { root } from '../../scripts/setup/shell.ts';
import { assertMatches, type Case, checkModel, type Recorded } from '../support/cases.ts';
import { openHarness } from '../support/chromium.ts';
import { exportModels, modelsFolder, sourceOf } from '../support/models.ts';
import type * as InPage from './in-page.ts';

type Harness = Awaited<ReturnType<typeof openHarness<typeof InPage>>>;

const converted = join(root, 'target/conformance');

function stdoutOf(command: string, ...args: string[]): string {
  return execFileSync(command, args, { cwd: join(root, 'tests'), encoding: 'utf8', maxBuffer: 2 ** 28, stdio: 'pipe' });
}

const matched = (share: number) => `matches, at ${(100 * share).toFixed(1)}% of the tolerance`;

/** Each check gives a line for the report, or throws. */
function checksOf(name: string, opset: string, harness: Harness): Record<string, () => string | Promise<string>> {
  const model = join(modelsFolder, sourceOf(name));
  const onnx = join(converted, `${name}.onnx`);
  const caseUrls = readdirSync(join(modelsFolder, name, 'cases')).map((file) => `${name}/cases/${file}`);
  const casePaths = caseUrls.map((url) => join(modelsFolder, url));
  const cases: Case[] = casePaths.map((path) => JSON.parse(readFileSync(path, 'utf8')));

  const inChromium = VARIANTS.map((variant) => [
    `source in Chromium, ${variant} SIMD`,
    async () => {
      const page = await harness.openPage(variant);
      return matched(await page.call('check', sourceOf(name), caseUrls).finally(page.close));
    },
  ]);
  return {
    'convert() under Node': () =>
      `${Number(stdoutOf(process.execPath, 'conformance/time-conversion.mjs', model)).toFixed(2)} s`,
    'lowtorch convert, whole process': () => {
      const start = performance.now();
      stdoutOf(process.execPath, join(root, 'pkg/dist/cli.js'), 'convert', model, '-o', onnx, '--opset', opset);
      return `${((performance.now() - start) / 1000).toFixed(2)} s`;
    },
    'onnx.checker and onnxruntime': () => {
      const results: Recorded[][] = JSON.parse(
        stdoutOf(setUpOracle(), '-m', 'conformance.run_onnx', onnx, ...casePaths),
      );
      return matched(Math.max(...cases.map(({ outputs }, index) => assertMatches(results[index] ?? [], outputs))));
    },
    '.onnx in Node': async () => matched(await checkModel(onnx, cases)),
    ...Object.fromEntries(inChromium),
  };
}

export async function run(filters: string[], { opset }: { opset: string }): Promise<number> {
  const names = exportModels(filters, { peer: false });
  rmSync(converted, { recursive: true, force: true });
  mkdirSync(converted, { recursive: true });
  const harness = await openHarness<typeof InPage>(new URL('in-page.ts', import.meta.url), modelsFolder);
  let failures = 0;
  try {
    for (const name of names) {
      console.log(name);
      for (const [title, check] of Object.entries(checksOf(name, opset, harness))) {
        try {
          console.log(`  ${title.padEnd(34)}${await check()}`);
        } catch (error) {
          failures++;
          console.log(`  ${title.padEnd(34)}FAILED: ${(error as Error).message}`);
        }
      }
    }
  } finally {
    await harness.close();
  }
  return failures;
}
