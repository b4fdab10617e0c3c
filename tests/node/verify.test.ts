import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert, inspect, Tensor, verify } from 'lowtorch';
import { readNpz } from 'lowtorch/numpy';
import { feedsOf } from '../support/cases.ts';
import { json, lowtorch } from '../support/cli.ts';
import { fixtures, samples, temporaryFolder } from '../support/fixtures.ts';
import { graph, node, onnx, value } from '../support/onnx-file.ts';
import { refused } from '../support/refusals.ts';

const [mixed, exampleOutputs, other] = ['mixed.pt2', 'example-outputs.npz', 'other.npz'].map((name) =>
  join(fixtures, 'shrinking', name),
);
const fileOf = async (model: string, options = {}) =>
  Buffer.from(await (await convert(model, options)).onnx.arrayBuffer());

/** Adds 1 to one element of a weight, whose data follows the last mention of its name. */
function withChangedWeight(file: Buffer, name: string): Buffer {
  const at = file.lastIndexOf(name) + name.length + 3 + 4 * 5;
  file.writeFloatLE(file.readFloatLE(at) + 1, at);
  return file;
}

/** A node's operator follows its name, after two bytes. */
function withChangedOperator(file: Buffer, node: string, operator: string): Buffer {
  file.write(operator, file.indexOf(`${node}"`) + node.length + 2);
  return file;
}

test('every sample matches its plain lowering, and the result says that this is not PyTorch', async () => {
  for (const sample of samples.filter((path) => /2\.1[56]/.test(path))) {
    const feeds = feedsOf(JSON.parse(readFileSync(join(fixtures, `${sample}.json`), 'utf8')));
    const given = /frozen|scripted|ptl/.test(sample) ? feeds : undefined;
    const { matches, reference, divergence, summary } = await verify(join(fixtures, sample), {
      opset: 11,
      feeds: given,
    });
    assert.deepEqual([matches, reference, divergence], [true, 'lowering', null], sample);
    assert.match(summary, /plain, unoptimised lowering.*not PyTorch/);
  }
});

test("PyTorch's outputs are compared with, for the examples or for other inputs", async () => {
  for (const options of [{ expected: exampleOutputs }, { feeds: readNpz(readFileSync(other)), expected: other }]) {
    const { matches, reference, outputs } = await verify(mixed, options);
    assert.deepEqual([matches, reference, outputs.map(({ name }) => name)], [true, 'expected', ['scores', 'pooled']]);
    assert.ok(outputs.every(({ maxError, cosine }) => maxError > 0 && maxError < 1e-4 && cosine > 0.999999));
  }
  const { matches, divergence, summary } = await verify(mixed, { expected: other });
  assert.deepEqual([matches, divergence], [false, null]);
  assert.match(summary, /differs, in "scores", "pooled".*on these inputs/);
});

test('a NaN, a wrong shape and one wrong element are mismatches', async () => {
  const { pooled } = readNpz(readFileSync(exampleOutputs));
  const changed = (value: number) => new Tensor('float32', pooled.data.with(3, value), pooled.dims);
  for (const wrong of [
    changed(NaN),
    changed(Infinity),
    changed(pooled.data[3] + 0.01),
    new Tensor('float32', pooled.data),
  ]) {
    assert.equal((await verify(mixed, { expected: { pooled: wrong } })).matches, false);
  }
  await refused(verify(mixed, { expected: { logits: pooled } }), 'INVALID_INPUT', 'no output "logits"', '"scores"');
});

test('the median of all of a long output widens the tolerance of each element', async () => {
  const length = 300_000;
  const negation = onnx(graph([node('Neg', ['x'], 'y')], [value('x', [length])], ['y']));
  // With so many zeros first, and then hundreds, the median is 100, 50 and 0.
  for (const [zeros, allowed] of [
    [length / 2 - 1, 0.1],
    [length / 2, 0.05],
    [length / 2 + 1, 0.00001],
  ]) {
    const expected = { y: new Tensor('float32', new Float32Array(length).fill(100, zeros)) };
    for (const share of [0.9, 1.1]) {
      const x = new Tensor('float32', new Float32Array(length).fill(-100, zeros).with(zeros - 1, share * allowed));
      assert.equal((await verify(negation, { feeds: { x }, expected })).matches, share < 1, `${zeros}, ${share}`);
    }
  }
});

for (const opset of [9, 18]) {
  test(`a fault in the middle of a file of opset ${opset} is traced to its node`, async () => {
    const { nodes } = (await inspect(mixed, { opset })).converted;
    const find = (operator: string, module: string) =>
      nodes.find((own) => own.operator === operator && own.module === module);
    const faults = [
      [find('MatMul', 'middle') ?? find('Gemm', 'middle'), (file) => withChangedWeight(file, 'middle.weight')],
      [find('Conv', 'conv'), (file) => withChangedWeight(file, 'conv.weight')],
      [find('Relu', ''), (file, node) => withChangedOperator(file, node, 'Tanh')],
    ] as const;
    for (const [{ name, module }, plant] of faults) {
      const onnx = plant(await fileOf(mixed, { opset }), name);
      for (const expected of [undefined, exampleOutputs]) {
        const { matches, divergence, summary } = await verify(mixed, { onnx, expected });
        assert.deepEqual([matches, divergence?.node, divergence?.module], [false, name, module]);
        assert.ok(summary.includes(name));
      }
    }
  });
}

test('a fault inside a spelt-out operator, or inside a branch, is traced there', async () => {
  const { nodes } = (await inspect(mixed, { opset: 18 })).converted;
  const erf = nodes.find(({ operator }) => operator === 'Erf');
  const { divergence } = await verify(mixed, { onnx: withChangedOperator(await fileOf(mixed), erf.name, 'Sin') });
  assert.deepEqual(nodes.find(({ name }) => name === divergence.node).origins, erf.origins);

  const cond = join(fixtures, 'samples/torch-2.16/cond.pt2');
  const inner = (await inspect(cond, { opset: 18 })).converted.nodes.filter(({ parent }) => parent);
  const swaps = { Relu: 'Sign', Tanh: 'Sinh', Add: 'Sub', Mul: 'Div', Sin: 'Cos', Cos: 'Sin', Neg: 'Abs' };
  const found = [];
  for (const { name, operator } of inner.filter(({ operator }) => operator in swaps)) {
    const result = await verify(cond, { onnx: withChangedOperator(await fileOf(cond), name, swaps[operator]) });
    // The other branch is not taken.
    if (!result.matches) found.push([result.divergence?.node, name]);
  }
  assert.ok(found.length > 0 && found.every(([named, planted]) => named === planted), JSON.stringify(found));
});

test('a shrunk file passes as one, and a fault in it does not', async () => {
  const onnx = await fileOf(mixed, { weights: 'int8' });
  assert.equal((await verify(mixed, { onnx })).matches, false);
  assert.equal((await verify(mixed, { onnx, weights: 'int8', expected: exampleOutputs })).matches, true);
  assert.equal((await verify(mixed, { weights: 'int8', tolerance: 1e-3 })).matches, false);
  const ofOtherInputs = await verify(mixed, { onnx, weights: 'int8', expected: other });
  assert.ok(!ofOtherInputs.matches && ofOtherInputs.outputs.every(({ cosine }) => cosine > 0.99));
  const relu = (await inspect(onnx)).graph.nodes.find(({ operator }) => operator === 'Relu').name;
  const { divergence } = await verify(mixed, { onnx: withChangedOperator(onnx, relu, 'Sign'), weights: 'int8' });
  assert.equal(divergence?.node, relu);
});

test('the command exits with 1 on a mismatch, and names the node', async () => {
  assert.equal(json('verify', mixed, '--feed', `ids=${other}`, '--expected', other).reference, 'expected');
  const path = join(temporaryFolder(), 'faulty.onnx');
  writeFileSync(path, withChangedWeight(await fileOf(mixed), 'conv.weight'));
  const bad = lowtorch(1, 'verify', mixed, '--onnx', path);
  assert.match(bad.stdout, /scores .*MISMATCH.*first node that diverges is conv\/Conv_\d+, a Conv in conv\./s);
  lowtorch(2, 'verify', mixed, '--tolerance', 'x');
});
