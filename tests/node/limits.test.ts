// Limits of docs/limits.md, in the wasm itself, whose stack and addresses are smaller than a native build's.
// Not all are here: a graph's 16 million steps and its 2 GB, for example, take too long to reach.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { convert, InferenceSession, inspect, inspectWeights, Tensor } from 'lowtorch';
import { withEntry, withSize } from '../support/archives.ts';
import { sample, scripted } from '../support/crafted.ts';
import { graph, integerAttribute, node, onnx, value, zeros } from '../support/onnx-file.ts';
import {
  expanded,
  exported,
  inputs,
  nestedBranches,
  nestedFunctions,
  nestedIfs,
  PAST_LIMITS,
  times,
} from '../support/past-limits.ts';
import { refused } from '../support/refusals.ts';

for (const { name, make, message, options } of PAST_LIMITS) {
  test(`LIMIT on ${name}`, () => refused(convert(make(), options), 'LIMIT', message));
}

test('LIMIT on weights that a few bytes expand to', async () => {
  await refused(inspectWeights(expanded([1 << 20, 1 << 20])), 'LIMIT', '2000 times');
  const stretched = withEntry(sample('torch-2.15/loop.scripted.pt'), '/data.pkl', (pickle) =>
    pickle.replace(/\(K.K.t\(K.K.t/s, '(J\0\0\x10\0J\0\0\x10\0t(K\0K\0t'),
  );
  const returned = ['class Loop(Module):', ' def forward(self: __torch__.Loop, x: Tensor) -> Tensor:'];
  const code = [...returned, '  return getattr(self.layers, "0").weight'].join('\n');
  await refused(
    convert(
      withEntry(stretched, '__torch__.py', () => code),
      { inputs },
    ),
    'LIMIT',
    '2000 times',
  );
});

test('sizes that an archive cannot hold are DAMAGED', async () => {
  const deflated = () => withEntry(exported, 'model.json', (json) => json, 1);
  await refused(inspect(withSize(deflated(), 'model.json', 'inflated', 1 << 28)), 'DAMAGED', 'cannot inflate');
  await refused(inspect(withSize(deflated(), 'weight_0', 'stored', deflated().length - 99)), 'DAMAGED', 'overlap');
});

test('the deepest nesting that is allowed fits the stack', async () => {
  const x = new Tensor('float32', new Float32Array(4).fill(20));
  for (const [file, options, wanted] of [
    [nestedFunctions(64, 1), {}, -20],
    [nestedIfs(31), {}, -20],
    [nestedBranches(32), { inputs }, -20],
    [scripted(`return ${'torch.neg('.repeat(98)}x${')'.repeat(98)}`), { inputs }, 20],
  ] as const) {
    await convert(file, { ...options, opset: 11 });
    const session = await InferenceSession.create(file, options);
    assert.equal(Object.values(await session.run({ x }))[0]?.data[0], wanted);
    await session.release();
  }
});

test('bytes that fit in memory, but not as 64-bit numbers, give a result or LIMIT, and the session goes on', async () => {
  const start = [
    node('Cast', ['x'], 'size', integerAttribute('to', 7)),
    node('Cast', ['x'], 'true', integerAttribute('to', 9)),
    node('Cast', ['true'], 'byte', integerAttribute('to', 2)),
    node('Expand', ['byte', 'size'], 'bytes'),
    node('Concat', ['size', 'size'], 'pads', integerAttribute('axis', 0)),
  ];
  const feeds = (size: number) => ({ x: new Tensor('float32', Float32Array.of(size)) });
  const calls = { Div: ['bytes', 'bytes'], Pad: ['byte', 'pads'], Unique: ['bytes'], NonZero: ['bytes'] };
  for (const [operator, operands] of Object.entries(calls)) {
    const nodes = [...start, node(operator, operands, 'large'), node('Shape', ['large'], 'y')];
    const session = await InferenceSession.create(onnx(graph(nodes, [value('x', [1])], ['y'])));
    await session.run(feeds(2 ** 28)).catch((error) => assert.equal(error.code, 'LIMIT', `${operator}: ${error}`));
    await session.run(feeds(2));
    await session.release();
  }
});

const double = (level: number) =>
  node('Concat', [`c${level}`, `c${level}`], `c${level + 1}`, integerAttribute('axis', 0));

test('a constant that doubles is left for the run', async () => {
  const { report } = await convert(onnx(graph(times(40, double), [], ['c40'], [zeros('c0', 4)])));
  assert.ok(report.onnxBytes < 2 << 20);
});

test('a costly product of constants is left for the run, and so is what exceeds 256 MB of folding', async () => {
  // Only small weights are read for folding, so the square is made by doubling.
  async function nodesLeft(operator: string, operands: number, count: number, side: number) {
    const call = (at: number) => node(operator, Array(operands).fill(`c${at + 6}`), `c${at + 7}`);
    const nodes = [...times(6, double), ...times(count, call)];
    const { report } = await convert(onnx(graph(nodes, [], [`c${count + 6}`], [zeros('c0', side / 64, side)])));
    return report.operators.find(({ name }) => name === operator)?.count ?? 0;
  }
  assert.deepEqual([await nodesLeft('MatMul', 2, 1, 256), await nodesLeft('MatMul', 2, 1, 512)], [0, 1]);
  // Each result has 1 MB, and the doubling takes nearly 2 MB.
  assert.deepEqual([await nodesLeft('Sin', 1, 254, 512), await nodesLeft('Sin', 1, 260, 512)], [0, 6]);
});

test('a long loop is not unrolled', async () => {
  const { report } = await convert(scripted('for i in range(1000000):', ' x = torch.sin(x)', 'return x'), { inputs });
  assert.ok(report.operators.some(({ name }) => name === 'Loop') && report.onnxBytes < 2000);
});
