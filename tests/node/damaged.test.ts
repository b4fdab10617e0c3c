// Damaged files in the wasm itself, where `usize` has 32 bits. tests/damaged.rs makes more kinds of damage natively.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { unzipSync } from 'fflate';
import { convert, InferenceSession, inspect, LowtorchError, Tensor } from 'lowtorch';
import { withEntry } from '../support/archives.ts';
import { sample, scripted } from '../support/crafted.ts';
import { refused } from '../support/refusals.ts';

const ROUNDS = 120;
const NUMBERS = [
  0n,
  1n,
  2n,
  -1n,
  65537n,
  2n ** 31n,
  2n ** 32n,
  2n ** 32n + 1n,
  2n ** 40n,
  2n ** 63n - 1n,
  -(2n ** 63n),
];

type Below = (bound: number) => number;

/** Park and Miller's generator. */
function generator(seed: number): Below {
  let state = seed * 7919 + 1;
  return (bound) => {
    state = (state * 48271) % 2147483647;
    return state % bound;
  };
}

function blindly(file: Uint8Array, below: Below): Buffer {
  const [copy, at] = [Buffer.from(file), below(file.length)];
  if (below(5) === 0) return copy.subarray(0, at);
  copy.writeUInt8(copy.readUInt8(at) ^ (1 << below(8)), at);
  return copy;
}

/** Changes a number in the graph or a byte in a pickle, and repairs the checksum. */
function inside(file: Uint8Array, below: Below): Buffer {
  const names = Object.keys(unzipSync(file)).filter((name) => /\.(json|py|pt)$|(data|constants)\.pkl$/.test(name));
  const name = names[below(names.length)] ?? '';
  return withEntry(file, name, (text) => {
    const numbers = [...text.matchAll(/(?<=[ [(])-?\d+(?=[,\])}])/g)];
    const number = /\.(json|py)$/.test(name) && numbers[below(numbers.length)];
    if (!number) return text && blindly(Buffer.from(text, 'latin1'), below).toString('latin1');
    return text.slice(0, number.index) + NUMBERS[below(NUMBERS.length)] + text.slice(number.index + number[0].length);
  });
}

/** Gives whether the file still ran. */
async function survives(file: Uint8Array, seed: number): Promise<boolean> {
  try {
    await inspect(file);
    await convert(file, { opset: seed % 2 ? 12 : 18 });
    const session = await InferenceSession.create(file);
    await session
      .exampleInputs()
      .then((feeds) => session.run(feeds))
      .finally(() => session.release());
    return true;
  } catch (error) {
    assert.ok(error instanceof LowtorchError && error.code !== 'INTERNAL', `seed ${seed}: ${error}`);
    return false;
  }
}

const models = [
  '2.4/cond.pt2',
  '2.16/attention.pt2',
  '2.16/halves.pt2',
  '2.15/convnet.traced.pt',
  '2.15/attention.traced.pt',
].map((name) => sample(`torch-${name}`));
const checkpoints = ['legacy.pth', 'state_dict.pth', 'weights.safetensors'].map((name) => sample(`not-models/${name}`));
const converted = async (file: Uint8Array) => new Uint8Array(await (await convert(file)).onnx.arrayBuffer());

for (const [name, files, damage] of [
  ['cut-off and flipped files from PyTorch', [...models, ...checkpoints], blindly],
  ['cut-off and flipped ONNX files', await Promise.all(models.map(converted)), blindly],
  ['archives with edited entries', models, inside],
] as const) {
  test(`${name} give a result or a clear error`, async () => {
    let ran = 0;
    for (let seed = 0; seed < ROUNDS; seed++) {
      ran += Number(await survives(damage(files[seed % files.length] as Uint8Array, generator(seed)), seed));
    }
    assert.ok(ran > 0 && ran < ROUNDS, `${ran} ran`);
  });
}

const OUT_OF_RANGE = [4n, -5n, 2n ** 32n, 2n ** 32n + 1n, -(2n ** 63n)];

test('an index out of range names the operator and its module', async () => {
  const session = await InferenceSession.create(sample('torch-2.16/attention.pt2'));
  const feeds = await session.exampleInputs();
  (feeds.ids?.data as BigInt64Array)[3] = 2n ** 32n;
  await refused(session.run(feeds), 'INVALID_INPUT', 'aten::embedding in embed', 'index 4294967296');
  await session.release();
});

for (const [operator, call] of Object.entries({
  index_select: 'torch.index_select(table, 0, x)',
  gather: 'torch.gather(table, 0, x)',
  index: 'torch.index(torch.outer(table, table), [x, x])',
  take: 'torch.take(table, x)',
  select: 'torch.select(table, 0, int(x))',
  scatter: 'torch.scatter(table, 0, x, 1.)',
  index_put: 'torch.index_put(table, [x], torch.ones([1]))',
  index_add: 'torch.index_add(table, 0, x, torch.ones([1]))',
})) {
  test(`${operator} refuses an index out of range, and the session goes on`, async () => {
    const file = scripted('table = torch.arange(4.)', `return ${call}`);
    const session = await InferenceSession.create(file, { inputs: [{ type: 'int64', dims: [1] }] });
    const run = (index: bigint) => session.run({ x: new Tensor('int64', BigInt64Array.of(index), [1]) });
    for (const index of OUT_OF_RANGE) await refused(run(index), 'INVALID_INPUT', `aten::${operator} in`, 'outside');
    await run(3n);
    await session.release();
  });
}
