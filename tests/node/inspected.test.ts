// What `inspect` and `inspectWeights` tell of subgraphs, functions and tensors in odd places.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert, inspect, inspectWeights } from 'lowtorch';
import { withFunctions } from '../../www/src/graph/functions.ts';
import { signatureOf } from '../../www/src/ui/signature.ts';
import { countsOf } from '../../www/src/ui/tensors.ts';
import { fixtures } from '../support/fixtures.ts';
import { fields, graph, graphAttribute, node, onnx, onnxFunction, TYPES, value, zeros } from '../support/onnx-file.ts';

const file = (name: string) => join(fixtures, 'inspected', name);

test('subgraphs, functions and constants are described beside the nodes', async () => {
  const { graph, onnx } = await inspect(file('structures.onnx'), { shallow: true });
  assert.deepEqual(graph.subgraphs, [
    { node: 'choose', name: 'then_branch', inputs: [], outputs: ['raised'] },
    { node: 'choose', name: 'else_branch', inputs: [], outputs: ['lowered'] },
    { node: 'repeat', name: 'body', inputs: ['step', 'going', 'state'], outputs: ['goes_on', 'squashed'] },
  ]);
  const named = (wanted: string) => graph.nodes.find(({ name }) => name === wanted);
  assert.deepEqual([named('lower')?.subgraph, named('repeat')?.omitted, named('gate')?.function], [1, [1], 0]);
  assert.deepEqual(graph.constants.at(-2), { name: 'shape', value: '[-1, 2, 3]' });
  assert.deepEqual(onnx?.functions[0]?.graph.nodes[0]?.attributes, [{ name: 'alpha', value: '@slope' }]);
});

test('a value of the main graph keeps its name when the branches use it too', async () => {
  const side = (name: string, operator: string) => graphAttribute(name, graph([node(operator, ['x'], 'y')], [], ['y']));
  const choice = node('If', ['flag'], 'y', side('then_branch', 'Neg'), side('else_branch', 'Abs'));
  const info = await inspect(onnx(graph([choice], [value('x'), value('flag', [], TYPES.bool)], ['y'])));
  assert.deepEqual(
    [info.graph, ...info.graph.subgraphs].map(({ outputs }) => outputs),
    [['y'], ['y_1'], ['y_2']],
  );
});

test('functions that double at each level are copied for the view only up to a limit', async () => {
  const twice = (inner: string) => [node(inner, ['x'], 'half'), node(inner, ['half'], 'y')];
  const levels = Array.from({ length: 18 }, (_, at) => onnxFunction(`F${at}`, twice(at ? `F${at - 1}` : 'Neg')));
  const info = await inspect(onnx(graph([node('F17', ['x'], 'y')], [value('x')], ['y']), levels), { shallow: true });
  assert.equal(info.graph.nodes.length, 1);
  const { length } = withFunctions(info.graph, info.onnx?.functions ?? []).nodes;
  assert.ok(length > 10_000 && length < 100_000, `${length}`);
});

test('large Constant nodes count as parameters on the page', async () => {
  const constant = node('Constant', [], 'w', fields({ 1: 'value', 5: zeros('', 5, 4), 20: 4 }));
  const info = await inspect(onnx(graph([constant, node('Add', ['x', 'w'], 'y')], [value('x')], ['y'])));
  assert.deepEqual(info.embeddedTensors, [{ name: 'w', type: 'float32', dims: [5, 4] }]);
  assert.deepEqual(countsOf(info).model, { values: 20, tensors: 1 });
});

test("an output's declared size follows what the user makes of it", async () => {
  const options = { inputs: [{ dims: [2, 'n'] }] };
  const { outputs } = signatureOf({ info: await inspect(file('positions.onnx'), options), options });
  assert.deepEqual(outputs[0]?.dims, [2, 'n']);
});

test('embedded tensors are read on request, and only a lenient call goes past one that cannot be read', async () => {
  const namesIn = async (options: object) =>
    (await inspectWeights(file('structures.onnx'), options)).map(({ name }) => name);
  assert.deepEqual(await namesIn({}), ['scale']);
  assert.deepEqual(await namesIn({ embedded: true }), ['scale', 'spoilt', 'floor', 'shape', 'pair', 'Twice.factor']);
  for (const name of ['mixed.pth', 'mixed.protocol4.pth']) {
    await assert.rejects(inspectWeights(file(name)), { code: 'UNSUPPORTED', message: /negated/ });
    const [negated, history] = await inspectWeights(file(name), { names: ['negated', 'history'], lenient: true });
    assert.match(negated?.error ?? '', /conjugated/);
    assert.deepEqual([history?.min, history?.max, history?.nans, history?.error], [-200, 0.5, 2, undefined]);
  }
});

test('safetensors of float8 are read, and those of other types are named', async () => {
  const { weights, otherValues } = await inspect(file('mixed.safetensors'));
  assert.deepEqual(weights, [{ name: 'eighth', type: 'float8e4m3fn', dims: [2] }]);
  assert.deepEqual(otherValues, [{ name: 'exponents', role: 'weight', type: 'F8_E8M0', dims: [1] }]);
  const [eighth] = await inspectWeights(file('mixed.safetensors'));
  assert.deepEqual([eighth?.max, eighth?.nans], [1, 1]);
});

test('a model can still end inside a TorchScript loop that lowering unrolls', async () => {
  const options = { inputs: [{ dims: [1, 4] }], cutAt: ['tanh'] };
  const { report } = await convert(join(fixtures, 'samples/torch-2.15/loop.scripted.pt'), options);
  assert.deepEqual(
    report.outputs.map(({ name }) => name),
    ['tanh'],
  );
});
