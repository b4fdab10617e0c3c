// Real models with smaller weights, on real inputs, in onnxruntime. And a fault in each, for verify to find.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { convert, inspect, verify } from 'lowtorch';
import { exportModels, modelsFolder, sourceOf } from '../support/models.ts';
import { type Check, runChecks } from './checks.ts';
import { runInOnnxruntime } from './onnxruntime.ts';
import { folder, recorded, recordRealInputs } from './real-inputs.ts';

const LARGEST_SHARES = { float16: 0.52, int8: 0.3 };
const LEAST_COSINE = 0.99;

const dot = (a: number[], b: number[]) => a.reduce((sum, value, at) => sum + value * b[at], 0);
const cosine = (a: number[], b: number[]) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
const bytesOf = async (blob: Blob) => Buffer.from(await blob.arrayBuffer());

async function shrink(name: string, weights: keyof typeof LARGEST_SHARES, opset: number): Promise<string> {
  const [model, path] = [join(modelsFolder, sourceOf(name)), join(folder, 'shrunk.onnx')];
  const { onnx } = await convert(model, { weights, opset });
  const share = onnx.size / (await convert(model, { opset })).onnx.size;
  writeFileSync(path, await bytesOf(onnx));
  const [outputs] = runInOnnxruntime(path, [join(folder, `${name}.json`)]);
  const least = Math.min(...recorded(name).outputs.map(({ data }, at) => cosine(data, outputs[at].data)));
  const line = `${(100 * share).toFixed(1)}% of the size, cosine ${least.toFixed(6)}`;
  assert.ok(share < LARGEST_SHARES[weights] && least >= LEAST_COSINE, line);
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
  return runChecks(checks, filters);
}
