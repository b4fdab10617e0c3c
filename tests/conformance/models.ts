// Real models: converted by the built package, and compared with eager PyTorch in every executor.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inspect, type ModelOptions } from 'lowtorch';
import { VARIANTS } from '../../scripts/build/wasm.ts';
import { root } from '../../scripts/setup/shell.ts';
import { assertMatches, type Case, checkModel } from '../support/cases.ts';
import { openHarness } from '../support/chromium.ts';
import { exportModels, modelsFolder, modelsNamed, sourceOf } from '../support/models.ts';
import { serve } from '../support/server.ts';
import { type Check, runChecks } from './checks.ts';
import type * as InPage from './in-page.ts';
import { runInOnnxruntime } from './onnxruntime.ts';
import { exportTorchScript, type Subject } from './torchscript.ts';

type Harness = Awaited<ReturnType<typeof openHarness<typeof InPage>>>;

const converted = join(root, 'target/conformance');

function stdoutOf(command: string, ...args: string[]): string {
  return execFileSync(command, args, { cwd: join(root, 'tests'), encoding: 'utf8', maxBuffer: 2 ** 28, stdio: 'pipe' });
}

const matched = (share: number) => `matches, at ${(100 * share).toFixed(1)}% of the tolerance`;

const inputFlags = ({ inputs = [] }: ModelOptions) =>
  inputs.map(({ type, dims, value }) => `--input=${dims ? `${type}[${dims}]` : value}`);

const MOST_REQUESTS = 10;
/** The files that take more, as docs/downloads.md explains. None may get worse. */
const MORE_REQUESTS: Record<string, number> = {
  // Their descriptions depend on the values of small weights, which lie between the large ones.
  deberta_v2: 38,
  'torchscript/quantized_resnet18/traced': 12,
  'torchscript/ssdlite_whole/traced': 11,
  // An ONNX file has no index.
  xenova_float: 42,
  xenova_int8: 23,
};

async function inspectByUrl({ name, source }: Subject): Promise<string> {
  const server = await serve(modelsFolder);
  let requests = 0;
  const counting: typeof fetch = (...request) => {
    requests++;
    return fetch(...request);
  };
  const remote = await inspect(server.url + source, { fetch: counting }).finally(server.close);
  assert.deepEqual(remote, await inspect(join(modelsFolder, source)));
  assert.ok(requests <= (MORE_REQUESTS[name] ?? MOST_REQUESTS), `it took ${requests} requests`);
  return `the same description, in ${requests} requests`;
}

function checksOf(subject: Subject, opset: string, harness: Harness): Record<string, Check[1]> {
  const model = join(modelsFolder, subject.source);
  const onnx = join(converted, `${subject.name.replaceAll('/', '-')}.onnx`);
  const folder = `${dirname(subject.source)}/cases`;
  const caseUrls = readdirSync(join(modelsFolder, folder)).map((file) => `${folder}/${file}`);
  const casePaths = caseUrls.map((url) => join(modelsFolder, url));
  const cases: Case[] = casePaths.map((path) => JSON.parse(readFileSync(path, 'utf8')));
  const options = subject.optionsFor?.(cases) ?? {};

  const inChromium = VARIANTS.map((variant) => [
    `source in Chromium, ${variant} SIMD`,
    async () => {
      const page = await harness.openPage(variant);
      return matched(await page.call('check', subject.source, caseUrls, options).finally(page.close));
    },
  ]);
  return {
    'convert() under Node': () =>
      `${Number(stdoutOf(process.execPath, 'conformance/time-conversion.mjs', model, JSON.stringify(options))).toFixed(2)} s`,
    'lowtorch convert, whole process': () => {
      const flags = ['-o', onnx, '--opset', opset, ...inputFlags(options)];
      const start = performance.now();
      stdoutOf(process.execPath, join(root, 'pkg/dist/cli.js'), 'convert', model, ...flags);
      return `${((performance.now() - start) / 1000).toFixed(2)} s`;
    },
    'inspect() by URL': () => inspectByUrl(subject),
    'onnx.checker and onnxruntime': () => {
      const results = runInOnnxruntime(onnx, casePaths);
      return matched(Math.max(...cases.map(({ outputs }, index) => assertMatches(results[index] ?? [], outputs))));
    },
    '.onnx in Node': async () => matched(await checkModel(onnx, cases)),
    ...Object.fromEntries(inChromium),
  };
}

export async function run(filters: string[], { opset }: { opset: string }): Promise<number> {
  const scripts = exportTorchScript(filters);
  const hasOthers = scripts.length === 0 || modelsNamed(filters).length > 0;
  const names = hasOthers ? exportModels(filters, { peer: false }) : [];
  const subjects = [...names.map((name) => ({ name, source: sourceOf(name) })), ...scripts];
  rmSync(converted, { recursive: true, force: true });
  mkdirSync(converted, { recursive: true });
  const harness = await openHarness<typeof InPage>(new URL('in-page.ts', import.meta.url), modelsFolder);
  let failures = 0;
  try {
    for (const subject of subjects) {
      console.log(subject.name);
      const checks = Object.entries(checksOf(subject, opset, harness));
      failures += await runChecks(checks.map(([title, check]) => [`  ${title}`, check]));
    }
  } finally {
    await harness.close();
  }
  return failures;
}
