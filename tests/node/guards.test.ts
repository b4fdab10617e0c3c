import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert, InferenceSession, inspect, type Source, Tensor, verify } from 'lowtorch';
import { fixtures } from '../support/fixtures.ts';
import { fields, graph, integerAttribute, node, onnx, value } from '../support/onnx-file.ts';

const path = (name: string) => join(fixtures, 'deployment', name);
const ones = (...dims: number[]) => new Tensor(new Float32Array(dims.reduce((a, b) => a * b, 1)).fill(1), dims);
const refusal = (message: RegExp) => ({ code: 'INVALID_INPUT', message });

async function run(source: Source, feeds: Record<string, Tensor>, options = {}) {
  const session = await InferenceSession.create(source, options);
  return Object.values(await session.run(feeds).finally(() => session.release()))[0];
}

/** The file itself, its conversion, and a conversion of that. */
async function formsOf(name: string): Promise<Source[]> {
  const first = (await convert(path(name))).onnx;
  return [path(name), first, (await convert(first, { opset: 11 })).onnx];
}

test('a run that breaks a guard is refused, with the condition in words', async () => {
  for (const source of await formsOf('split.pt2')) {
    assert.deepEqual((await run(source, { x: ones(1, 17), y: ones(1, 1) })).dims, [1, 17]);
    const broken = { x: ones(2, 30), y: ones(2, 5) };
    await assert.rejects(run(source, broken), refusal(/x's axis 1 is from 17 to 24, but x's axis 1 is 30/));
  }
  for (const source of await formsOf('multiple.pt2')) {
    for (const length of [1, 6]) {
      await assert.rejects(run(source, { x: ones(2, length), y: ones(2, 5) }), refusal(/is a multiple of 4/));
    }
    assert.deepEqual((await run(source, { x: ones(2, 6), y: ones(2, 5) }, { guards: false })).dims, [2, 6]);
  }
});

test('the report and inspect list the conditions, under the names of the file', async () => {
  assert.deepEqual((await inspect(path('multiple.pt2'))).conditions, ["x's axis 1 is a multiple of 4"]);
  const { onnx, report } = await convert(path('multiple.pt2'), { inputNames: ['a "b"]'] });
  assert.deepEqual(report.conditions, [`a "b"]'s axis 1 is a multiple of 4`]);
  assert.match(report.warnings.join(), /multiple of 4.*Other runtimes will not/);
  const info = await inspect(onnx);
  assert.deepEqual(info.conditions, report.conditions);
  assert.deepEqual(JSON.parse(info.metadata['lowtorch.conditions']), ['inputs["a \\"b\\"]"].shape[1] % 4 == 0']);
  assert.deepEqual((await inspect(path('nested.pt2'))).conditions, [
    "z's axis 0 is more than batch_items_1's axis 0",
    "batch_items_1's axis 0 is a multiple of 3",
  ]);
});

test('fixed sizes are checked when converting', async () => {
  const fixing = (length: number) => ({ inputs: [{ dims: [2, length] }, { dims: [2, 5] }] });
  await assert.rejects(convert(path('split.pt2'), fixing(30)), refusal(/from 17 to 24/));
  const { report } = await convert(path('split.pt2'), fixing(22));
  assert.deepEqual([report.conditions, report.warnings], [[], []]);
});

test('a batch of one and an empty cache keep working', async () => {
  for (const source of await formsOf('cache.pt2')) {
    assert.deepEqual((await run(source, { x: ones(1, 1), y: ones(1, 0) })).dims, [1]);
  }
  assert.deepEqual((await convert(path('cache.pt2'))).report.warnings, []);
});

test('a mask that covers the cache and the new tokens may be 1 long, and must still cover them', async () => {
  for (const source of await formsOf('covering.pt2')) {
    assert.deepEqual([...(await run(source, { x: ones(2, 1), y: ones(2, 0), mask: ones(2, 1) })).data], [2, 2]);
    await assert.rejects(run(source, { x: ones(2, 2), y: ones(2, 2), mask: ones(2, 3) }), refusal(/mask/));
  }
});

test('a declared range holds in the ONNX file too, and at a size of 1', async () => {
  for (const source of await formsOf('ranged.pt2')) {
    await assert.rejects(run(source, { x: ones(2, 1), y: ones(2, 5) }), refusal(/at least 5/));
    await assert.rejects(run(source, { x: ones(2, 31), y: ones(2, 5) }), refusal(/30/));
  }
});

test('a session checks what the model asserts of its data', async () => {
  const feeds = (count: number, x = ones(4)) => ({ x, y: new Tensor('int64', [count], []) });
  assert.deepEqual((await run(path('asserts.pt2'), feeds(4))).dims, [4]);
  await assert.rejects(run(path('asserts.pt2'), feeds(5)), refusal(/u0 is at most s\d+/));
  await assert.rejects(run(path('asserts.pt2'), feeds(-1)), refusal(/at least 0/));
  const large = feeds(1, new Tensor('float32', [1, 200]));
  await assert.rejects(run(path('asserts.pt2'), large), refusal(/x is too large/));
  assert.deepEqual((await run(path('asserts.pt2'), large, { guards: false })).dims, [1]);
  const { report } = await convert(path('asserts.pt2'));
  assert.match(report.warnings.join(), /asserts/);
  assert.ok(report.operators.every(({ name }) => name !== 'If'));
});

test("a session checks TorchScript's assertions", async () => {
  const options = { inputs: [{ type: 'float32', dims: ['None'] }] };
  assert.deepEqual((await run(path('strict.pt'), { x: ones(4) }, options)).dims, [4]);
  await assert.rejects(run(path('strict.pt'), { x: ones(3) }, options), refusal(/the length must be even/));
});

/** Gives x beside zeros in the shape of y. */
const padding = (x: (number | string)[], y: (number | string)[]) => {
  const nodes = [node('Sub', ['y', 'y'], 'zeros'), node('Concat', ['x', 'zeros'], 'z', integerAttribute('axis', 1))];
  return onnx(graph(nodes, [value('x', x), value('y', y)], [value('z', ['b', 'c'])]));
};

test('None, ? and -1 each mean a size of their own', async () => {
  for (const free of ['None', '?', '-1', -1]) {
    for (const source of [path('cache.pt2'), padding(['b', 'm'], ['b', 'n'])]) {
      const { onnx, report } = await convert(source, { inputs: [{ dims: [free, free] }, { dims: [free, free] }] });
      assert.deepEqual(report.warnings, []);
      assert.equal((await run(onnx, { x: ones(2, 3), y: ones(2, 4) })).size, 14);
    }
  }
});

test('a name that joins sizes gets a warning', async () => {
  for (const source of [path('cache.pt2'), padding(['b', 'm'], ['b', 'n'])]) {
    const { report } = await convert(source, { inputs: [{ dims: ['b', 'k'] }, { dims: ['b', 'k'] }] });
    assert.equal(report.warnings.length, 1);
    assert.match(report.warnings[0], /the name k joins sizes/);
  }
});

test('verify tries other sizes, within the conditions', async () => {
  const sound = await verify(path('multiple.pt2'));
  assert.equal(sound.matches, true);
  assert.ok(Object.values(sound.otherSizes.sizes).some((size) => size > 20 && size % 4 === 0));

  const sum = (...nodes: Buffer[]) => onnx(graph(nodes, [value('x', ['n'])], [value('y', [1])]));
  const four = fields({ 1: 'value_float', 20: 1 });
  const constant = Buffer.concat([four, Buffer.of(0x15, 0, 0, 0x80, 0x40)]);
  const baked = sum(node('ReduceSum', ['x'], 's'), node('Constant', [], 'n', constant), node('Div', ['s', 'n'], 'y'));
  const result = await verify(sum(node('ReduceMean', ['x'], 'y')), { onnx: baked, feeds: { x: ones(4) } });
  assert.deepEqual([result.outputs[0].matches, result.otherSizes.matches, result.matches], [true, false, false]);
  assert.match(result.summary, /with n = 5 it differs/);
});
