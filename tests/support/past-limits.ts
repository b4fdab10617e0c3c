// Files past the limits of docs/limits.md, as far as they are quick to make and to refuse.

import { withEntry, withSize } from './archives.ts';
import { sample, scripted } from './crafted.ts';
import { graph, graphAttribute, integerAttribute, node, onnx, onnxFunction, value } from './onnx-file.ts';

export const exported = sample('torch-2.16/halves.pt2');
const traced = sample('torch-2.15/convnet.traced.pt');
export const inputs = [{ type: 'float32' as const, dims: [4] }];
export const times = <T>(length: number, item: (index: number) => T) =>
  Array.from({ length }, (_, index) => item(index));
const noise = (length: number) => Buffer.from(times(length, (index) => (Math.imul(index, index) >> 7) % 251));
const mapping = (nodes: Buffer[], functions?: Buffer[]) => onnx(graph(nodes, [value('x')], ['y']), functions);
const withPickle = (pickle: string) => withEntry(traced, '/data.pkl', () => pickle);

/** A file whose directory gives one deflated entry this size. */
function claiming(file: Uint8Array, ending: string, megabytes: number): Buffer {
  const padded = withEntry(file, ending, (old) => old + noise(1 << 22).toString('latin1'), 1);
  return withSize(padded, ending, 'inflated', megabytes << 20);
}

/** Each function calls the one before it `calls` times. */
export function nestedFunctions(depth: number, calls: 1 | 2): Buffer {
  const body = (callee: string) =>
    calls === 1 ? [node(callee, ['x'], 'y')] : [node(callee, ['x'], 'half'), node(callee, ['half'], 'y')];
  const functions = times(depth, (level) => onnxFunction(`f${level + 1}`, body(level === 0 ? 'Neg' : `f${level}`)));
  return mapping([node(`f${depth}`, ['x'], 'y')], functions);
}

export function nestedIfs(depth: number): Buffer {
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
export function expanded(sizes: number[]): Buffer {
  return withEntry(exported, 'weights_config.json', (json) => {
    const file = JSON.parse(json);
    const list = (numbers: number[]) => numbers.map((number) => ({ as_int: number }));
    Object.assign(file.config.kernel.tensor_meta, { sizes: list(sizes), strides: list(sizes.map(() => 0)) });
    return JSON.stringify(file);
  });
}

export function nestedBranches(depth: number): Buffer {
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

/** One node with 4 million unnamed results before its last. */
const manyValues = () => mapping([Buffer.concat([Buffer.alloc(2 * 4_000_000, '\x12\0'), node('Split', ['x'], 'y')])]);

const FILES: Record<string, [file: () => Uint8Array, message: string]> = {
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
  'values of a graph': [manyValues, '4000000 values'],
  'the rank of an input': [() => onnx(graph([], [value('x', Array(65).fill(1))], ['x'])), '64 axes'],
  'the rank of a weight': [() => expanded(Array(65).fill(1)), '64 axes'],
  'elements of a tensor': [() => onnx(graph([], [value('x', [1 << 30, 1 << 30])], ['x'])), '2^48 elements'],
};

const SCRIPTS: typeof FILES = {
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
  'elements of a combination': [() => scripted('return torch.combinations(x, 65)'), '64 elements'],
};

const casesOf = (table: typeof FILES, options: object) =>
  Object.entries(table).map(([name, [make, message]]) => ({ name, make, message, options }));

export const PAST_LIMITS = [...casesOf(FILES, {}), ...casesOf(SCRIPTS, { inputs })];
