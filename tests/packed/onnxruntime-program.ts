// A program for onnxruntime-web. The test runs and type-checks it as it is, and with lowtorch in its imports.

import { readFileSync } from 'node:fs';
import * as ort from 'onnxruntime-web';
import byDefault, { type InferenceSession, Tensor } from 'onnxruntime-web';

ort.env.wasm.numThreads = 1;
ort.env.wasm.simd = true;
ort.env.wasm.proxy = false;
ort.env.wasm.wasmPaths = {};
ort.env.logLevel = 'fatal';

const plain = (tensor: ort.Tensor | undefined) =>
  tensor && [tensor.type, tensor.dims, tensor.size, tensor.location, tensor.data.constructor.name, tensor.data.join()];
const all = (outputs: InferenceSession.ReturnType) =>
  Object.entries(outputs).map(([name, value]) => [name, plain(value)]);

async function show(name: string, work: () => unknown): Promise<void> {
  const result = await (async () => work())().catch(() => 'refused');
  console.log(`${name}: ${JSON.stringify(result)}`);
}

await show('default import', () => [byDefault.Tensor === Tensor, typeof byDefault.env.versions.web]);

const x: ort.TypedTensor<'float32'> = new ort.Tensor('float32', [1, -2, 3, -4], [2, 2]);
const ids: BigInt64Array = new Tensor('int64', [1, 2]).data;
const inferred: Float64Array = new Tensor(new Float64Array([0.1])).data;
const loose: { type: ort.Tensor.Type; data: ort.Tensor.DataType } = x as ort.Tensor;
const made: byDefault.Tensor[] = [
  x,
  x.reshape([4, 1]),
  new Tensor('float32', [0.1], []),
  new Tensor('int64', [2n ** 62n, -1n]),
  new Tensor('int32', [1.5, -1.5, 2 ** 31]),
  new Tensor('uint8', [255, 256]),
  new Tensor('bool', [true, false]),
  new Tensor([false, true], [2, 1]),
  new Tensor(ids, [1, 2]),
  new Tensor(inferred),
  new Tensor(new Uint8ClampedArray([7])),
  ...[Int8Array, Uint8Array, Int16Array, Uint16Array, Int32Array, Uint32Array, BigUint64Array].map(
    (kind) => new Tensor(new kind(1)),
  ),
  new Tensor(loose.type, loose.data),
  new Tensor('float32', (x as ort.Tensor).data as Float32Array, x.dims),
];
for (const [index, tensor] of made.entries()) await show(`tensor ${index}`, () => plain(tensor));
await show('getData', async () => (await x.getData()) === x.reshape([4]).data);
await show('wrong size', () => x.reshape([3]));
await show('wrong integer', () => new Tensor('int64', [1.5]));
const spent = new Tensor('float32', [1, 2]);
spent.dispose();
spent.dispose();
await show('disposed', () => [spent.location, spent.dims, spent.size]);
await show('wrong use after dispose', () => spent.data);

const model = new Uint8Array(readFileSync('model.onnx'));
const padded = new Uint8Array([0, 0, 0, ...model, 0]).buffer;
const tuned: ort.InferenceSession.SessionOptions = {
  executionProviders: ['wasm'],
  graphOptimizationLevel: 'all',
  executionMode: 'sequential',
  enableCpuMemArena: false,
  enableMemPattern: false,
  intraOpNumThreads: 1,
  logSeverityLevel: 4,
  preferredOutputLocation: 'cpu',
  extra: { session: { disable_prepacking: '1' } },
};
const feeds: InferenceSession.FeedsType = { x };
const { create } = ort.InferenceSession;
const creations: Record<string, () => Promise<ort.InferenceSession>> = {
  path: () => create('model.onnx'),
  bytes: () => create(model, tuned),
  buffer: () => create(model.buffer, { executionProviders: ['cpu'] }),
  offset: () => create(padded.slice(0, -1), 3),
  part: () => create(padded, 3, model.length, { executionProviders: [{ name: 'wasm' }] }),
  fallback: () => create(model, { executionProviders: [{ name: 'cuda', deviceId: 0 }, 'wasm'] }),
  fixed: () => create(model, { freeDimensionOverrides: { batch: 2, unknown: 7 } }),
  'wrong fixed size': () => create(model, { freeDimensionOverrides: { batch: 3 } }),
  'wrong override': () => create(model, { freeDimensionOverrides: { batch: -1 } }),
  'wrong provider': () => create(model, { executionProviders: ['cuda'] }),
  'wrong part': () => create(padded, 3, padded.byteLength),
};
for (const [name, open] of Object.entries(creations)) {
  await show(name, async () => {
    const session = await open();
    const metadata: InferenceSession.ValueMetadata[] = [...session.inputMetadata, ...session.outputMetadata];
    const shapes = metadata.map((value) => value.isTensor && [value.name, value.type, value.shape]);
    return [session.inputNames, session.outputNames, shapes, all(await session.run(feeds))];
  });
}

const session = await create(model);
const runOptions: InferenceSession.RunOptions = { tag: 'one', logSeverityLevel: 4 };
const list: InferenceSession.FetchesType = ['negated', 'positive'];
await show('options', async () => all(await session.run(feeds, runOptions)));
await show('list', async () => all(await session.run(feeds, list)));
await show('list and options', async () => all(await session.run(feeds, ['negated'], runOptions)));
await show('nulls', async () => all(await session.run(feeds, { negated: null })));
await show('preallocated', async () => {
  const target = new Tensor('float32', new Float32Array(4), [2, 2]);
  const outputs = await session.run(feeds, { positive: target, negated: null });
  // onnxruntime-web 1.31 leaves the target's values as they were, so they are not compared.
  return [outputs.positive === target, plain(outputs.negated)];
});
await show('wrong target', () => session.run(feeds, { positive: new Tensor('float32', [0]) }));
await show('wrong name', () => session.run(feeds, ['missing']));
await show('wrong list', () => session.run(feeds, []));
await show('wrong feeds', () => session.run({}));
await session.release();
await show('wrong use after release', () => session.run(feeds));

const split = new Uint8Array(readFileSync('split.onnx'));
const weights = new Uint8Array(readFileSync('weights.bin'));
const forms = [weights, weights.buffer, new Blob([weights]), 'weights.bin'].map((data) => ({
  path: './weights.bin',
  data,
}));
for (const [index, file] of [...forms, 'weights.bin'].entries()) {
  await show(`external data ${index}`, async () =>
    all(await (await create(split, { externalData: [file] })).run(feeds)),
  );
}
