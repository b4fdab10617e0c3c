// Real models with smaller weights, on real inputs, in onnxruntime. And a fault in each, for verify to find.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ConvertOptions, convert, inspect, verify } from 'lowtorch';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { root, run as runProgram } from '../../scripts/setup/shell.ts';
import { exportModels, modelsFolder, sourceOf } from '../support/models.ts';
import { type Check, runChecks } from './checks.ts';
import { runInOnnxruntime } from './onnxruntime.ts';
import { folder, recorded, recordRealInputs, SENTENCE } from './real-inputs.ts';

const LARGEST_SHARES = { float16: 0.52, int8: 0.3 };
const LEAST_COSINE = 0.99;
/** Rounding without calibration data leaves BERT's hidden states short of `LEAST_COSINE`. docs/shrinking.md says so. */
const LEAST_COSINE_IN_4_BITS = 0.96;

const dot = (a: number[], b: number[]) => a.reduce((sum, value, at) => sum + value * b[at], 0);
const cosine = (a: number[], b: number[]) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
const bytesOf = async (blob: Blob) => Buffer.from(await blob.arrayBuffer());

/** The share of the size that is left, the cosine of each output with PyTorch's, and both in words. */
async function measure(model: string, name: string, options: ConvertOptions): Promise<[number, number[], string]> {
  const path = join(folder, 'shrunk.onnx');
  const { onnx } = await convert(model, options);
  const share = onnx.size / (await convert(model, { opset: options.opset })).onnx.size;
  writeFileSync(path, await bytesOf(onnx));
  const [outputs] = runInOnnxruntime(path, [join(folder, `${name}.json`)]);
  const cosines = recorded(name).outputs.map(({ data }, at) => cosine(data, outputs[at].data));
  return [
    share,
    cosines,
    `${(100 * share).toFixed(1)}% of the size, cosines ${cosines.map((own) => own.toFixed(6)).join(', ')}`,
  ];
}

async function shrink(name: string, weights: keyof typeof LARGEST_SHARES, opset: number): Promise<string> {
  const [share, cosines, line] = await measure(join(modelsFolder, sourceOf(name)), name, { weights, opset });
  assert.ok(share < LARGEST_SHARES[weights] && Math.min(...cosines) >= LEAST_COSINE, line);
  return line;
}

async function shrinkBert(): Promise<string> {
  runProgram(setUpOracle(), ['-m', 'conformance.bert', folder, SENTENCE], { cwd: join(root, 'tests') });
  const [share, cosines, line] = await measure(join(folder, 'bert.pt2'), 'bert', { weights: 'int4' });
  assert.ok(share < 0.2 && Math.min(...cosines) >= LEAST_COSINE_IN_4_BITS, line);
  return line;
}

/** Turns the middle one of the model's sums into a difference. */
async function findFault(name: string, opset: number): Promise<string> {
  const model = join(modelsFolder, sourceOf(name));
  const onnx = await bytesOf((await convert(model, { opset })).onnx);
  assert.ok((await verify(model, { onnx })).matches, 'the file differs without a fault');
  const sums = (await inspect(onnx)).graph.nodes.filter(({ operator }) => operator === 'Add');
  const planted = sums[sums.length >> 1].name;
  onnx.write('Sub', onnx.indexOf(`${planted}"`) + planted.length + 2);
  assert.equal((await verify(model, { onnx })).divergence?.node, planted);
  return `names ${planted}`;
}

export function run(filters: string[], options: { opset: string }): Promise<number> {
  const opset = Number(options.opset);
  recordRealInputs();
  const checks = exportModels(['resnet50', 'minilm'], { peer: false }).flatMap((name): Check[] => [
    [`${name}, float16`, () => shrink(name, 'float16', opset)],
    [`${name}, int8`, () => shrink(name, 'int8', opset)],
    [`${name}, verify`, () => findFault(name, opset)],
  ]);
  return runChecks([...checks, ['bert, int4', shrinkBert]], filters);
}
