// Each limit of docs/limits.md, in the wasm itself, whose stack and addresses are smaller than a native build's.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { convert, InferenceSession, inspect, inspectWeights, Tensor } from 'lowtorch';
import { refused } from '../support/contract.ts';
import {
  graph,
  graphAttribute,
  integerAttribute,
  node,
  onnx,
  onnxFunction,
  sample,
  scripted,
  value,
  withEntry,
  withSize,
  zeros,
} from '../support/crafted.ts';

const exported = sample('torch-2.16/halves.pt2');
const traced = sample('torch-2.15/convnet.traced.pt');
const inputs = [{ type: 'float32' as const, dims: [4] }];
const times = <T>(length: number, item: (index: number) => T) => Array.from({ length }, (_, index) => item(index));
const noise = (length: number) => Buffer.from(times(length, (index) => (Math.imul(index, index) >> 7) % 251));
const mapping = (nodes: Buffer[], functions?: Buffer[]) => onnx(graph(nodes, [value('x')], ['y']), functions);
const withPickle = (pickle: string) => withEntry(traced, '/data.pkl', () => pickle);

/** A file whose directory gives one deflated entry this size. */
function claiming(file: Uint8Array, ending: string, megabytes: number): Buffer {
  const padded = withEntry(file, ending, (old) => old + noise(1 << 22).toString('latin1'), 1);
  return withSize(padded, ending, 'inflated', megabytes << 20);
}

/** Each function calls the one before it `calls` times. */
function nestedFunctions(depth: number, calls: 1 | 2): Buffer {
  const body = (callee: string) =>
    calls === 1 ? [node(callee, ['x'], 'y')] : [node(callee, ['x'], 'half'), node(callee, ['half'], 'y')];
  const functions = times(depth, (level) => onnxFunction(`f${level + 1}`, body(level === 0 ? 'Neg' : `f${level}`)));
  return mapping([node(`f${depth}`, ['x'], 'y')], functions);
}

function nestedIfs(depth: number): Buffer {
  const side = (name: string, inner: Buffer) => graphAttribute(name, graph([inner], [], ['y']));
  const wrap = (inner: Buffer) =>
    node('If', ['c'], 'y', side('then_branch', inner), side('else_branch', node('Abs', ['x'], 'y')));
  const condition = [node('ReduceSum', ['x'], 's'), node('Cast', ['s'], 'c', integerAttribute('to', 9))];
  return mapping([...condition, times(depth, () => 0).reduce(wrap, node('Neg', ['x'], 'y'))]);
}

/** The sample with `depth` subgraphs, each inside the last, as an argument of its first node. */
function nestedSubgraphs(depth: number): Buffer {
  const open = '{"name": "", "arg": {"as_graph": {"graph": {"nodes": [{"inputs": [';
  return withEntry(exported, 'model.json', (json) =>
    json.replace(/"nodes": \[.*?"inputs": \[/, `$&${open.repeat(depth)}`),
  );
}

/** The first weight as a view of one element. */
function expanded(sizes: number[]): Buffer {
  return withEntry(exported, 'weights_config.json', (json) => {
    const file = JSON.parse(json);
    const list = (numbers: number[]) => numbers.map((number) => ({ as_int: number }));
    Object.assign(file.config.kernel.tensor_meta, { sizes: list(sizes), strides: list(sizes.map(() => 0)) });
    return JSON.stringify(file);
  });
}

function nestedBranches(depth: number): Buffer {
  const branches = times(depth, (level) => `${' '.repeat(level)}if bool(torch.gt(torch.sum(x), ${level})):`);
  return scripted(...branches, `${' '.repeat(depth)}x = torch.neg(x)`, 'return x');
}

function manyEntries(): Buffer {
  const file = Buffer.from(exported);
  const record = file.lastIndexOf('PK\x06\x06');
  for (const field of [24, 32]) file.writeBigUInt64LE(2_000_000n, record + field);
  file.fill(255, file.length - 14, file.length - 2);
  return file;
}

const PAST_LIMITS: Record<string, [file: () => Uint8Array, message: string]> = {
  'entries of an archive': [manyEntries, '1000000 entries'],
  'the size of JSON': [() => claiming(exported, 'model.json', 513), '512 MB'],
  'the size of a pickle': [() => claiming(traced, '/data.pkl', 65), '64 MB'],
  'the size of code': [() => claiming(traced, '__torch__.py', 33), '32 MB'],
  'how far an entry inflates': [
    () => withEntry(exported, 'model.json', (json) => json + ' '.repeat(40 << 20), 1),
    '250 times',
  ],
  'instructions of a pickle': [() => withPickle(`N${'q\0'.repeat(8_000_000)}.`), '8000000 instructions'],
  'what a pickle builds from one shared list': [
    () => withPickle(`cm\nf\nq\0(${'N'.repeat(100_000)}t\x85q\x01${'h\0h\x01R'.repeat(1000)}.`),
    '32000000 items',
  ],
  'nesting of JSON': [() => nestedSubgraphs(10_000), 'nested too deep'],
  'nesting of protobuf': [() => nestedIfs(1000), 'nested too deep'],
  'nesting of functions': [() => nestedFunctions(65, 1), '64 deep'],
  'a function that calls itself': [
    () => mapping([node('f', ['x'], 'y')], [onnxFunction('f', [node('f', ['x'], 'y')])]),
    '64 deep',
  ],
  'nodes that functions unfold to': [() => nestedFunctions(60, 2), '1000000 nodes'],
  'parts of an ONNX graph': [() => onnx(Buffer.alloc(4_000_002, '\x12\0')), '2000000 parts'],
  'the rank of an input': [
    () =>
      onnx(
        graph(
          [],
          [
            value(
              'x',
              times(65, () => 1),
            ),
          ],
          ['x'],
        ),
      ),
    '64 axes',
  ],
  'the rank of a weight': [() => expanded(times(65, () => 1)), '64 axes'],
  'elements of a tensor': [() => onnx(graph([], [value('x', [1 << 30, 1 << 30])], ['x'])), '2^48 elements'],
};

const PAST_SCRIPT_LIMITS: typeof PAST_LIMITS = {
  'nesting of code': [() => scripted(`return ${'('.repeat(100_000)}x${')'.repeat(100_000)}`), '100 deep'],
  'nesting of calls': [() => scripted('return (self).forward(x, )'), 'deeper than 200'],
  'nesting of lists': [() => scripted('a = [x]', 'b = torch.append(a, a)', 'return a'), 'deeper than 32'],
  'nesting of branches': [() => nestedBranches(33), 'deeper than 32'],
  'a list that doubles': [
    () => scripted('a = [1]', 'for i in range(60):', ' a = torch.add(a, a)', 'return x'),
    'steps',
  ],
  'the rank of a result': [() => scripted('for i in range(64):', ' x = torch.unsqueeze(x, 0)', 'return x'), '64 axes'],
  'results of one operator': [() => scripted('return torch.unbind(torch.repeat(x, [20000]))'), '65536 tensors'],
  'the order of a difference': [() => scripted('return torch.diff(torch.repeat(x, [1000]), 1025)'), '1024'],
};

for (const [limits, options] of [
  [PAST_LIMITS, {}],
  [PAST_SCRIPT_LIMITS, { inputs }],
] as const) {
  for (const [name, [make, message]] of Object.entries(limits)) {
    test(`LIMIT on ${name}`, async () => {
      const [file, start] = [make(), performance.now()];
      await refused(convert(file, options), 'LIMIT', message);
      assert.ok(performance.now() - start < 5000);
    });
  }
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

test('a constant that doubles is left for the run', async () => {
  const double = (level: number) =>
    node('Concat', [`c${level}`, `c${level}`], `c${level + 1}`, integerAttribute('axis', 0));
  const { report } = await convert(onnx(graph(times(40, double), [], ['c40'], [zeros('c0', 4)])));
  assert.ok(report.onnxBytes < 2 << 20);
});

test('a long loop is not unrolled', async () => {
  const { report } = await convert(scripted('for i in range(1000000):', ' x = torch.sin(x)', 'return x'), { inputs });
  assert.ok(report.operators.some(({ name }) => name === 'Loop') && report.onnxBytes < 2000);
});
