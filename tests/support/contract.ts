// The tests of the public API. They run in Node and in Chromium, with tests/fixtures served at `base`.

import { assert } from 'chai';
import { convert, convertToStream, InferenceSession, inspect, inspectWeights, type Progress, Tensor } from 'lowtorch';
import { CALLING_THREAD } from './calling-thread.ts';
import { assertMatches, bytesAt, type Case, caseAt, checkModel, checkSession } from './cases.ts';
import { loadPeer } from './peer.ts';
import { loaded, recoveryTests } from './recovery.ts';
import { refused, rejection } from './refusals.ts';

const CONVNET = 'samples/torch-2.16/convnet.pt2';
const ATTENTION = 'samples/torch-2.16/attention.pt2';

const bytesOf = async (blob: Blob) => new Uint8Array(await blob.arrayBuffer());

function sink(write: (chunk: Uint8Array<ArrayBuffer>) => unknown = () => {}) {
  const events: string[] = [];
  const stream = new WritableStream({
    write: async (chunk) => void (await write(chunk)),
    close: () => void events.push('closed'),
    abort: () => void events.push('aborted'),
  });
  return { stream, events };
}

/** TorchScript does not record which sizes may vary. In every sample, that is one axis of each input. */
function inputsFor(url: string, recorded: Case) {
  if (url.endsWith('.pt2')) return undefined;
  const dynamicAxis = url.includes('attention') ? 1 : 0;
  return recorded.inputs.map(({ dtype, shape }) => ({
    type: dtype,
    dims: shape.map((size, axis) => (axis === dynamicAxis ? 'n' : size)),
  }));
}

/** A recorded model gives PyTorch's outputs as it is, as our ONNX files, and as those files in onnxruntime-web. */
export async function checkFixture(url: string): Promise<void> {
  const recorded = await caseAt(`${url}.json`);
  const inputs = inputsFor(url, recorded);
  await checkModel(url, [recorded], { inputs });
  for (const opset of [11, 18]) {
    const { onnx } = await convert(url, { opset, inputs });
    await checkModel(onnx, [recorded]);
    const peer = await loadPeer(await bytesOf(onnx), recorded);
    assertMatches(await peer.outputs(), recorded.outputs);
    await peer.release();
  }
}

export const CONTRACT: Record<string, (base: string) => Promise<void>> = {
  async 'every kind of source gives the same bytes, and is left as it was'(base) {
    const bytes = await bytesAt(base + CONVNET);
    const padded = new Uint8Array(bytes.length + 10);
    padded.set(bytes, 3);
    const [view, buffer] = [padded.subarray(3, -7), bytes.slice().buffer];
    const want = await bytesOf((await convert(base + CONVNET)).onnx);
    for (const source of [view, buffer, new Blob([bytes]), new URL(base + CONVNET)]) {
      assert.deepEqual(await bytesOf((await convert(source)).onnx), want);
    }
    assert.deepEqual(view, bytes);
    assert.deepEqual(new Uint8Array(buffer), bytes);
  },

  async 'convert reports what it wrote, and its progress'(base) {
    const seen: Progress[] = [];
    const { onnx, externalData, report } = await convert(base + ATTENTION, { onProgress: (step) => seen.push(step) });
    assert.isNull(externalData);
    assert.include(report, { opset: 18, irVersion: 8, onnxBytes: onnx.size, externalDataBytes: 0 });
    assert.deepEqual(JSON.parse(JSON.stringify(report)), report);
    assert.deepEqual(
      [...report.inputs, ...report.outputs].map(({ name, type }) => `${name} ${type}`),
      ['ids int64', 'mask bool', 'logits float32', 'hidden float32'],
    );
    assert.isString(report.inputs[0]?.dims[1]);
    assert.isTrue(seen.every(({ done, total }) => done <= total));
    assert.include(seen.at(-1), { stage: 'writing', done: seen.at(-1)?.total });
  },

  async 'a file gets exactly the opset that was asked for, and the lowest IR version'(base) {
    const recorded = await caseAt(`${base + CONVNET}.json`);
    for (const [opset, irVersion] of [
      [8, 3],
      [11, 6],
      [12, 7],
      [21, 10],
    ] as const) {
      const { onnx, report } = await convert(base + CONVNET, { opset });
      assert.include(report, { opset, irVersion });
      await checkModel((await convert(onnx, { opset: 29 - opset + 8 })).onnx, [recorded]);
    }
    await refused(convert(base + CONVNET, { opset: 7 }), 'INVALID_INPUT', '8 to 29');
  },

  async 'an opset that is too low says what blocks it, and what would work'(base) {
    const url = `${base}api/finder.pt2`;
    await refused(
      convert(url, { opset: 8 }),
      'OPSET_TOO_LOW',
      'aten::index',
      'picker',
      'that works is 9',
      'would also help',
    );
    await convert(url, { opset: 8, inputs: [{ dims: [7] }] });
    const { opsets } = await inspect(url);
    assert.deepEqual(
      opsets.filter(({ converts }) => !converts).map(({ opset }) => opset),
      [8],
    );
    assert.deepEqual(opsets[0]?.blockers[0]?.modules, ['picker']);
  },

  async 'external data is found beside a model or given, and never outside its folder'(base) {
    const folder = `${base}api/external/`;
    const [model, a, b] = await Promise.all([
      bytesAt(`${folder}model.onnx`),
      bytesAt(`${folder}a`),
      bytesAt(`${folder}b`),
    ]);
    const pair = (name: string, ...data: number[]) => [{ name, dtype: 'float32' as const, shape: [2], data }];
    const recorded = { inputs: pair('x', 1, 2), outputs: pair('y', 12, 26) };
    const given = (data: Uint8Array) => ({
      externalData: [
        { path: './a', data: a },
        { path: 'b', data },
      ],
    });
    await checkModel(`${folder}model.onnx`, [recorded]);
    await checkModel((await convert(model, given(b))).onnx, [recorded]);
    assert.lengthOf((await inspect(model)).weights, 2);
    await refused(convert(model), 'INVALID_INPUT', 'externalData');
    await refused(convert(model, { externalData: a }), 'INVALID_INPUT', '{ path, data }');
    await refused(convert(model, given(b.subarray(1))), 'DAMAGED', 'ends at byte 7');
    await refused(convert(`${folder}escaping.onnx`), 'INVALID_INPUT', 'outside');
  },

  async 'inputs names or fixes a dynamic size, and cannot change a fixed one'(base) {
    const as = (...dims: (number | string)[]) => convert(base + CONVNET, { inputs: [{ type: 'float32', dims }] });
    assert.deepEqual((await as('n', 3, 8, 8)).report.outputs[0]?.dims, ['n', 5]);
    assert.deepEqual((await as(4, 3, 8, 8)).report.outputs[0]?.dims, [4, 5]);
    await refused(as(1, 3, 9, 8), 'INVALID_INPUT');
  },

  async 'convertToStream writes what convert gives, and closes its stream'(base) {
    const chunks: Uint8Array<ArrayBuffer>[] = [];
    const { stream, events } = sink((chunk) => chunks.push(chunk));
    const report = await convertToStream(base + CONVNET, { onnx: stream });
    const whole = await convert(base + CONVNET);
    assert.deepEqual(report, whole.report);
    assert.deepEqual(await bytesOf(new Blob(chunks)), await bytesOf(whole.onnx));
    assert.deepEqual(events, ['closed']);
  },

  async 'convertToStream aborts its stream on failure, and reports a stream that fails'(base) {
    const { stream, events } = sink();
    await refused(convertToStream(new Uint8Array(64), { onnx: stream }), 'NOT_A_MODEL');
    const full = sink(() => Promise.reject(new Error('disk full')));
    await refused(convertToStream(base + CONVNET, { onnx: full.stream }), 'INVALID_INPUT', 'disk full');
    assert.deepEqual(events, ['aborted']);
  },

  async 'inspect describes a PyTorch file and an ONNX file'(base) {
    const model = await inspect(base + CONVNET);
    assert.equal(model.format, 'pt2');
    assert.deepInclude(model.weights, { name: 'head.weight', type: 'float32', dims: [5, 64] });
    assert.deepInclude(model.operators, { name: 'aten::conv2d', count: 1, supported: true });
    assert.equal(model.graph.nodes.find(({ operator }) => operator.includes('conv2d'))?.module, 'features.0');
    const converted = await inspect((await convert(base + CONVNET)).onnx);
    assert.equal(converted.format, 'onnx');
    assert.deepEqual(converted.inputs, model.inputs);
    assert.deepInclude(converted.operators, { name: 'Conv', count: 1, supported: true });
  },

  async 'inspect tells attributes, shapes, arithmetic, and what each node becomes'(base) {
    const inputs = [{ dims: ['n', 3, 8, 8] }];
    for (const file of [CONVNET, 'samples/torch-2.15/convnet.traced.pt']) {
      const { graph, converted, flops, dynamicSizes } = await inspect(base + file, { opset: 18, inputs });
      const [conv, norm] = graph.nodes;
      assert.deepInclude(conv?.attributes, { name: 'padding', value: '[1, 1]' });
      assert.deepEqual(conv?.inputs, [graph.inputs[0], 'features.0.weight', 'features.0.bias']);
      assert.deepEqual(graph.values.find(({ name }) => name === conv?.outputs[0])?.dims, ['n', 4, 8, 8]);
      const first = converted?.nodes[0];
      assert.deepInclude(first, { operator: 'Conv', origins: [conv?.name, norm?.name] });
      assert.deepInclude(first?.attributes, { name: 'pads', value: '[1, 1, 1, 1]' });
      assert.equal(flops, 2 * (dynamicSizes[0]?.example ?? 1) * (4 * 8 * 8 * 27 + 5 * 64));
      const written = await inspect((await convert(base + file, { inputs })).onnx, { opset: 11 });
      assert.deepEqual(
        written.graph.nodes,
        converted?.nodes.map((node) => ({ ...node, origins: [] })),
      );
      assert.deepEqual(written.converted?.nodes[0]?.origins, [first?.name]);
    }
    const shallow = await inspect(base + CONVNET, { shallow: true });
    assert.deepInclude(shallow, { flops: null, converted: null, opsets: [] });
    assert.isNull((await inspect(`${base}api/finder.pt2`, { opset: 8 })).converted);
  },

  async 'the nodes of subgraphs have a parent, and names of their own'(base) {
    const { graph, converted } = await inspect(`${base}samples/torch-2.16/cond.pt2`, { opset: 18 });
    for (const { nodes } of [graph, converted ?? assert.fail()]) {
      const branch = nodes.find(({ operator }) => /^If$|cond$/.test(operator));
      const inner = nodes.filter(({ parent }) => parent === branch?.name);
      assert.isAtLeast(inner.length, 2);
      assert.include(branch?.inputs, inner.at(-1)?.outputs[0]);
      assert.equal(new Set(nodes.map(({ name }) => name)).size, nodes.length);
    }
  },

  async "inspectWeights gives PyTorch's statistics, in every format"(base) {
    const url = `${base}api/faulty.pt2`;
    assert.equal((await inspect(url)).parameters, 64 + 8);
    const [spoilt, ramp] = await inspectWeights(url, { names: ['spoilt', 'ramp'], bins: 4 });
    assert.deepInclude(spoilt, { min: 0, max: 4, mean: 2, zeros: 2, nans: 2, infinities: 1, histogram: [2, 0, 1, 2] });
    assert.deepInclude(ramp, { max: 62.015625, mean: 20.8359375, histogram: [32, 13, 10, 9] });
    assert.closeTo(ramp?.std ?? 0, 18.7989, 1e-4);
    await refused(inspectWeights(url, { names: ['other'] }), 'INVALID_INPUT', 'other');
    const head = (file: string) => inspectWeights(`${base}samples/${file}`, { names: ['head.weight'], bins: 8 });
    assert.deepEqual(await head('not-models/weights.safetensors'), await head('not-models/state_dict.pth'));
    assert.deepEqual(await head('torch-2.15/convnet.traced.pt'), await head('torch-2.15/convnet.pt2'));
    await refused(head('not-models/legacy.pth'), 'UNSUPPORTED', 'old format');
  },

  async 'a file without a graph says what it is and how to export, and inspect lists its tensors'(base) {
    for (const [file, kind] of [
      ['state_dict.pth', 'torch.save'],
      ['legacy.pth', 'old format'],
      ['pickled_module.pt', 'pickled module'],
      ['weights.safetensors', 'safetensors'],
    ] as const) {
      const url = `${base}samples/not-models/${file}`;
      await refused(convert(url), 'NO_GRAPH', kind, 'model.eval()', 'torch.export.export(', 'torch.export.save(');
      await refused(InferenceSession.create(url), 'NO_GRAPH', kind);
      const { format, weights, opsets } = await inspect(url);
      assert.equal(format, 'checkpoint');
      assert.lengthOf(weights, 9);
      assert.deepInclude(weights, { name: 'features.0.weight', type: 'float32', dims: [4, 3, 3, 3] });
      assert.deepInclude(weights, { name: 'features.1.num_batches_tracked', type: 'int64', dims: [] });
      assert.isFalse(opsets.some(({ converts }) => converts));
    }
  },

  async 'what a failed download leaves is named'(base) {
    await refused(convert(`${base}samples/not-models/model.pt2`), 'NOT_A_MODEL', 'git lfs pull');
    await refused(convert(`${base}samples/not-models/model.onnx`), 'NOT_A_MODEL', 'web page');
    await refused(convert(`${base}samples/not-models/truncated.pt2`), 'DAMAGED', 'cut off');
  },

  async 'one error lists every missing operator with its module'(base) {
    const url = `${base}api/unsupported.pt2`;
    const mentions = ['fixture::warp', 'encoder.1', 'fixture::weft', 'head'];
    await refused(convert(url), 'UNSUPPORTED', ...mentions);
    await refused(InferenceSession.create(url), 'UNSUPPORTED', ...mentions);
    const missing = (await inspect(url)).operators.filter(({ supported }) => !supported).map(({ name }) => name);
    assert.sameMembers(missing, ['fixture::warp', 'fixture::weft']);
  },

  async 'wrong files and arguments are refused, and the next call works'(base) {
    const bytes = await bytesAt(base + CONVNET);
    await refused(convert(new Uint8Array()), 'NOT_A_MODEL');
    await refused(inspect(new Blob(['<!DOCTYPE html><h1>Not Found</h1>'])), 'NOT_A_MODEL');
    await refused(convert(bytes.subarray(0, 9000)), 'DAMAGED');
    await refused(convert(`${base}missing.pt2`), 'INVALID_INPUT', `${base}missing.pt2`, '404');
    await refused(convert(42 as never), 'INVALID_INPUT', 'Uint8Array', '42');
    await refused(convert(bytes, null as never), 'INVALID_INPUT', 'options');
    await refused(convert(bytes, { opset: '18' as never }), 'INVALID_INPUT', 'opset');
    await refused(convert(bytes, { inputs: [{ type: 'float' as never }] }), 'INVALID_INPUT', 'float32');
    await refused(convertToStream(bytes, {} as never), 'INVALID_INPUT', 'WritableStream');
    await refused(InferenceSession.create(bytes, { threads: 0 }), 'INVALID_INPUT', 'threads');
    await checkModel(bytes, [await caseAt(`${base + CONVNET}.json`)]);
  },

  async 'a session has names, a thread count and example inputs'(base) {
    const session = await InferenceSession.create(base + ATTENTION, { threads: 2 });
    assert.deepEqual(
      [session.inputNames, session.outputNames, session.threads],
      [['ids', 'mask'], ['logits', 'hidden'], 2],
    );
    const example = await session.exampleInputs();
    assert.deepEqual(Array.from(example.mask?.data as Uint8Array), [1, 1, 1, 1, 1, 1, 1, 1, 0, 0]);
    const { logits } = await session.run(example);
    assert.instanceOf(logits, Tensor);
    assert.deepEqual(logits.dims, [2, 5, 11]);
  },

  async 'example inputs follow freeDimensionOverrides'(base) {
    const exampleOf = async (freeDimensionOverrides: Record<string, number>) => {
      const session = await InferenceSession.create(`${base}api/finder.pt2`, { freeDimensionOverrides });
      const feeds = await session.exampleInputs();
      await session.run(feeds);
      return Array.from(feeds.x?.data as Float32Array);
    };
    assert.deepEqual(await exampleOf({ s77: 3 }), [1, 1, 1]);
    assert.deepEqual(await exampleOf({ s77: 5, other: 2 }), await exampleOf({}));
  },

  async 'threads give the same bits as one thread'(base) {
    const x = new Tensor(
      'float32',
      Float32Array.from({ length: 200 * 200 }, (_, at) => Math.sin(at * at) / 9),
      [200, 200],
    );
    const results = [];
    for (const threads of [1, 3]) {
      const session = await InferenceSession.create(`${base}api/slow.pt2`, { threads });
      assert.equal(session.threads, threads);
      await checkSession(session, await caseAt(`${base}api/slow.pt2.json`));
      results.push(Object.values(await session.run({ x })).map(({ data }) => [...data]));
      await session.release();
    }
    assert.deepEqual(results[0], results[1]);
  },

  async 'a profile has the time and the arithmetic of each step'(base) {
    const session = await InferenceSession.create(`${base}api/slow.pt2`);
    const { steps, flops, milliseconds } = await session.profile({
      x: new Tensor('float32', new Float32Array(4e4), [200, 200]),
    });
    assert.equal(flops, 12 * 2 * 200 ** 3);
    assert.isAbove(milliseconds, 0);
    assert.deepInclude(steps[0], { operators: ['MatMul', 'Tanh'], dims: [200, 200], flops: 2 * 200 ** 3 });
  },

  async 'a wrong name, type or shape says what was expected, and the next run works'(base) {
    const { session, recorded } = await loaded(base + CONVNET);
    const x = new Tensor('float32', new Float32Array(192), [1, 3, 8, 8]);
    const run = (feeds: unknown) => session.run(feeds as never);
    await refused(run({ image: x }), 'INVALID_INPUT', 'image', 'x');
    await refused(run({}), 'INVALID_INPUT', 'x');
    await refused(run({ x: new Tensor('int32', new Int32Array(192), x.dims) }), 'INVALID_INPUT', 'float32', 'int32');
    await refused(run({ x: new Tensor('float32', x.data, [1, 3, 4, 16]) }), 'INVALID_INPUT', '3, 8, 8');
    await refused(run({ x: x.data }), 'INVALID_INPUT', 'Tensor');
    await refused(run([x]), 'INVALID_INPUT', '"x": tensor');
    await checkSession(session, recorded);
  },

  async "an abort rejects with the signal's reason"(base) {
    const reason = new Error('enough');
    for (const call of [convert, inspect, InferenceSession.create]) {
      assert.strictEqual(await rejection(call(base + CONVNET, { signal: AbortSignal.abort(reason) })), reason);
    }
    for (const call of [convert, InferenceSession.create]) {
      const controller = new AbortController();
      const options = { signal: controller.signal, onProgress: () => controller.abort(reason) };
      assert.strictEqual(await rejection(call(base + CONVNET, options)), reason);
    }
    const controller = new AbortController();
    const stalled = sink(() => new Promise(() => controller.abort(reason)));
    const writing = convertToStream(base + CONVNET, { onnx: stalled.stream }, { signal: controller.signal });
    assert.strictEqual(await rejection(writing), reason);
  },

  async 'weights go into a second file on request, under the name that was given'(base) {
    const options = { useExternalData: true, externalDataName: 'parts/größe.bin' };
    const { onnx, externalData, report } = await convert(base + CONVNET, options);
    assert.deepEqual([report.externalDataBytes, externalData?.size], [5 * 64 * 4, 5 * 64 * 4]);
    assert.deepEqual((await inspect(onnx)).externalData, ['parts/größe.bin']);
    await checkModel(onnx, [await caseAt(`${base + CONVNET}.json`)], { externalData });
    await refused(convertToStream(base + CONVNET, { onnx: sink().stream }, options), 'INVALID_INPUT', 'second file');
    for (const externalDataName of ['', '../a', '/a', 'a/../../b', 'C:a', 'a\\b']) {
      await refused(convert(base + CONVNET, { externalDataName }), 'INVALID_INPUT', "model's folder");
    }
  },

  ...recoveryTests({}),
  ...CALLING_THREAD,

  async 'Tensor checks its type, data and dims'() {
    const make = async (...args: unknown[]) => Reflect.construct(Tensor, args);
    await refused(make('float', new Float32Array(1), [1]), 'INVALID_INPUT', 'float32');
    await refused(make('int64', new Int32Array(1), [1]), 'INVALID_INPUT', 'BigInt64Array', 'Int32Array');
    await refused(make('float32', new Float32Array(5), [2, 3]), 'INVALID_INPUT', '6 values', 'has 5');
    await refused(make('float32', new Float32Array(1), [-1, -1]), 'INVALID_INPUT', 'dims[0]');
    assert.deepEqual(new Tensor('bool', new Uint8Array(3)).dims, [3]);
    assert.equal(new Tensor('float32', new Float32Array(1), []).size, 1);
    if ('Float16Array' in globalThis) {
      assert.deepEqual(new Tensor('float16', new Float16Array([1, -2])).data, new Uint16Array([0x3c00, 0xc000]));
    }
  },
};

export const checkContract = (name: string, base: string) => CONTRACT[name]?.(base) ?? assert.fail(`no test ${name}`);

export { checkWithoutWorkers } from './calling-thread.ts';
export { checkCrash, openBeforeCrash } from './recovery.ts';
