import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cast, convert, InferenceSession, inspect, verify } from 'lowtorch';
import * as ort from 'onnxruntime-web';
import { checkModel, feedsOf } from '../support/cases.ts';
import { json } from '../support/cli.ts';
import { fixtures, temporaryFolder } from '../support/fixtures.ts';

const path = (name: string) => join(fixtures, 'deployment', name);
const caseOf = (name: string) => JSON.parse(readFileSync(path(name), 'utf8'));
const network = path('network.pt2');
const namesOf = (values: { name: string }[]) => values.map(({ name }) => name);

/** The types of what the layers of a file give. */
async function layerTypes(onnx: Blob): Promise<string[]> {
  const { nodes, values } = (await inspect(onnx)).graph;
  const layers = nodes.filter(({ operator }) => ['Conv', 'Gemm', 'MatMul'].includes(operator));
  return [...new Set(layers.map(({ outputs }) => values.find(({ name }) => name === outputs[0]).type))];
}

function assertNear(got: ArrayLike<number>, wanted: number[], share: number) {
  const distance = Math.hypot(...wanted.map((value, index) => value - got[index]));
  assert.ok(distance <= share * Math.hypot(...wanted), `the distance is ${distance}`);
}

test('inputs and outputs get new names', async () => {
  const options = { inputNames: ['logits'], outputNames: ['features', 'x'] };
  const { onnx, report } = await convert(network, options);
  assert.deepEqual([namesOf(report.inputs), namesOf(report.outputs)], [['logits'], ['features', 'x']]);
  const { inputs, outputs } = caseOf('network.pt2.json');
  const renamed = outputs.map((output, index) => ({ ...output, name: options.outputNames[index] }));
  await checkModel(onnx, [{ inputs: [{ ...inputs[0], name: 'logits' }], outputs: renamed }]);
  assert.equal((await verify(network, options)).matches, true);
  for (const wrong of [{ inputNames: ['a', 'b'] }, { outputNames: ['x'] }, { outputNames: [''] }]) {
    await assert.rejects(convert(network, wrong), { code: 'INVALID_INPUT' });
  }
});

test('metadata joins that of the source, and extra files become metadata', async () => {
  const first = await convert(path('strict.pt'), { inputs: [{ dims: [4] }], metadata: { a: '1', b: '2' } });
  assert.match(first.report.warnings.join(), /table\.bin is not text/);
  const { onnx } = await convert(first.onnx, { opset: 12, metadata: { b: 'é=3' } });
  const { metadata, opset } = await inspect(onnx, { shallow: true });
  assert.deepEqual([metadata, opset], [{ 'labels.txt': 'cat\ndog\n猫', a: '1', b: 'é=3' }, 12]);
  await assert.rejects(convert(network, { metadata: { a: 1 } }), { code: 'INVALID_INPUT' });
});

test('a model is cut at modules, before any later change in place', async () => {
  const recorded = caseOf('network-stem.json');
  const { onnx, report } = await convert(network, { cutAt: ['stem.1', 'stem'] });
  await checkModel(onnx, [recorded]);
  assert.ok(!namesOf(report.operators).includes('Gemm'));
  const [normed, rectified] = recorded.outputs;
  await checkModel((await convert((await convert(network)).onnx, { cutAt: ['stem'] })).onnx, [
    { ...recorded, outputs: [rectified] },
  ]);
  const traced = await convert(path('stem.pt'), { cutAt: ['1'], inputNames: ['x'], outputNames: ['stem.1'] });
  await checkModel(traced.onnx, [{ ...recorded, outputs: [normed] }]);
});

test('a model is cut at values, and what follows need not be supported', async () => {
  assert.deepEqual(namesOf((await convert(network, { cutAt: ['features', 'conv2d'] })).report.outputs), [
    'features',
    'conv2d',
  ]);
  const { report } = await convert(join(fixtures, 'api/unsupported.pt2'), { cutAt: ['encoder.0'] });
  assert.deepEqual(namesOf(report.outputs), ['encoder.0']);
  await assert.rejects(convert(network, { cutAt: ['ste'] }), { code: 'INVALID_INPUT', message: /no value ste\b/ });
});

test('16-bit models compute in float32, and bfloat16 leaves their ends', async () => {
  await assert.rejects(convert(path('bfloat16.pt2'), { opset: 11 }), { code: 'OPSET_TOO_LOW', message: /precision/ });
  const wide = await convert(path('bfloat16.pt2'), { opset: 11, precision: 'float32' });
  await checkModel(wide.onnx, [caseOf('bfloat16.pt2.json')]);
  const { onnx, report } = await convert(path('float16.pt2'), { precision: 'float32' });
  assert.deepEqual(
    [report.inputs[0].type, report.outputs[0].type, await layerTypes(onnx)],
    ['float16', 'float16', ['float32']],
  );
  const half = await convert(path('bfloat16.pt2'), { precision: 'float16' });
  assert.deepEqual([half.report.inputs[0].type, await layerTypes(half.onnx)], ['float16', ['float16']]);
});

test('float16 arithmetic halves the file, and spares what it cannot hold', async () => {
  for (const name of ['network.pt2', 'masked.pt2']) {
    const recorded = caseOf(`${name}.json`);
    const { onnx } = await convert(path(name), { precision: 'float16' });
    assert.deepEqual(await layerTypes(onnx), ['float16']);
    const session = await ort.InferenceSession.create(new Uint8Array(await onnx.arrayBuffer()));
    const feeds = Object.entries(feedsOf(recorded)).map(([key, { type, data, dims }]) => [
      key,
      new ort.Tensor(type, data, dims),
    ]);
    const [first] = Object.values(await session.run(Object.fromEntries(feeds)));
    assertNear(first.data, recorded.outputs[0].data, 5e-3);
    assert.equal((await verify(path(name), { precision: 'float16' })).matches, true);
  }
  const weights = (await inspect((await convert(network, { precision: 'float16' })).onnx)).weights;
  assert.ok(weights.every(({ type }) => type !== 'float32'));
});

test('a batch norm folds in a float16 model', async () => {
  const { onnx, report } = await convert(path('float16.pt2'));
  assert.ok(!namesOf(report.operators).includes('BatchNormalization'));
  assert.deepEqual(await layerTypes(onnx), ['float16']);
  const recorded = caseOf('float16.pt2.json');
  const session = await InferenceSession.create(onnx);
  const { logits } = await session.run({ x: cast(feedsOf(recorded).x, 'float16') });
  assertNear(cast(logits, 'float32').data, recorded.outputs[0].data, 5e-3);
});

test('excluded operators and dtypes are built from others', async () => {
  const exclude = ['LayerNormalization', 'Gelu', 'Erf', 'Gemm', 'Relu', 'ReduceMean', 'Sqrt', 'Sub', 'float64'];
  const { onnx, report } = await convert(network, { opset: 20, exclude });
  assert.deepEqual(
    namesOf(report.operators).filter((name) => exclude.includes(name)),
    [],
  );
  await checkModel(onnx, [caseOf('network.pt2.json')]);
  await assert.rejects(convert(network, { exclude: ['Conv'] }), { code: 'UNSUPPORTED', message: /Conv in stem\.0/ });
  await assert.rejects(convert(network, { exclude: ['Relu', 'Max', 'Where', 'Mul'] }), { code: 'UNSUPPORTED' });
  await assert.rejects(convert(path('float16.pt2'), { exclude: ['float16'] }), { message: /as an input or an output/ });
  await assert.rejects(convert(network, { exclude: ['relu'] }), { code: 'INVALID_INPUT' });
});

test('each option is a flag', async () => {
  const output = join(temporaryFolder(), 'out.onnx');
  const flags =
    '--cut-at stem,norm --input-names pixels --output-names a,b --precision float16 --exclude Relu --assume-finite';
  json('convert', network, '-o', output, ...flags.split(' '), '--metadata', 'a=1,2', '--metadata', 'b==');
  const { onnx } = await convert(network, {
    cutAt: ['stem', 'norm'],
    inputNames: ['pixels'],
    outputNames: ['a', 'b'],
    precision: 'float16',
    exclude: ['Relu'],
    assumeFinite: true,
    metadata: { a: '1,2', b: '=' },
  });
  assert.deepEqual(readFileSync(output), Buffer.from(await onnx.arrayBuffer()));
});
