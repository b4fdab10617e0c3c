import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cast, convert, InferenceSession, Tensor, verify } from 'lowtorch';
import { readNpy, readNpz, writeNpy, writeNpz } from 'lowtorch/numpy';
import { fields, graph, integerAttribute, node, onnx, value } from '../support/onnx-file.ts';

const STRING = 8;
const INT64 = 7;
const WORDS = ['Lyon', '', '大阪', '\uFEFFmarked', '🙂 a\0b'];

/** Joins its input to itself, and looks each word up among two. */
function model(): Buffer {
  const keys = Buffer.concat([fields({ 1: 'keys_strings', 9: '大阪', 20: 8 }), fields({ 9: 'Lyon' })]);
  const values = Buffer.concat([fields({ 1: 'values_int64s', 8: 5, 20: 7 }), fields({ 8: 6 })]);
  const nodes = [
    node('Concat', ['words', 'words'], 'twice', integerAttribute('axis', 0)),
    Buffer.concat([node('LabelEncoder', ['words'], 'codes', keys, values), fields({ 7: 'ai.onnx.ml' })]),
  ];
  const outputs = [value('twice', ['m'], STRING), value('codes', ['n'], INT64)];
  const main = graph(nodes, [value('words', ['n'], STRING)], outputs);
  return Buffer.concat([onnx(main), fields({ 8: fields({ 1: 'ai.onnx.ml', 2: 2 }) })]);
}

async function check(source: Buffer | Blob, worker: boolean) {
  const session = await InferenceSession.create(source, { worker });
  const { twice, codes } = await session.run({ words: new Tensor(WORDS) });
  assert.deepEqual(twice.data, [...WORDS, ...WORDS]);
  assert.deepEqual([...codes.data], [6n, -1n, 5n, -1n, -1n]);
  const again = await session.run({ words: new Tensor('string', ['new', 'Lyon']) });
  assert.deepEqual(again.twice.data, ['new', 'Lyon', 'new', 'Lyon']);
  // The halves of a pair do not join across two strings.
  const halves = await session.run({ words: new Tensor(['é\uD83D', '\uDE42', 'Lyon']) });
  assert.deepEqual(halves.twice.data.slice(3), ['é\uFFFD', '\uFFFD', 'Lyon']);
  await session.release();
}

test('strings go in and come out unchanged, and are looked up', async () => {
  await check(model(), true);
  await check(model(), false);
});

test('a converted file looks them up with standard operators', async () => {
  for (const opset of [11, 21]) {
    const { onnx: converted, report } = await convert(model(), { opset });
    assert.ok(report.operators.every(({ name }) => !name.includes('LabelEncoder')));
    await check(converted, true);
  }
  assert.ok((await verify(model(), { feeds: { words: new Tensor(WORDS) } })).matches);
});

test("NumPy's files hold strings", () => {
  const words = new Tensor('string', WORDS, [5, 1]);
  assert.deepEqual(readNpy(writeNpy(words)), words);
  assert.deepEqual(readNpz(writeNpz({ words })).words, words);
});

test('strings and numbers do not mix', () => {
  const refusal = { code: 'INVALID_INPUT' };
  assert.throws(() => new Tensor('string', ['a', 1]), { ...refusal, message: /data\[1\]/ });
  assert.throws(() => cast(new Tensor(['1']), 'float32'), refusal);
});
