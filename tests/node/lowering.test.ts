// What lowering refuses or warns of, where a graph cannot do as PyTorch does.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert, InferenceSession } from 'lowtorch';
import { scripted } from '../support/crafted.ts';
import { fixtures } from '../support/fixtures.ts';
import { refused } from '../support/refusals.ts';

const inputs = [{ type: 'float32' as const, dims: ['rows', 1] }];
const warningsOf = async (expression: string) =>
  (await convert(scripted(`return ${expression}`), { inputs })).report.warnings.join();

test('squeezing an axis of dynamic size gives a warning', async () => {
  assert.match(await warningsOf('torch.squeeze(x)'), /aten::squeeze.*stays even if that size is 1/);
  assert.equal(await warningsOf('torch.squeeze(x, 1)'), '');
});

test('attention with dropout gives a warning', async () => {
  assert.match(await warningsOf('torch.scaled_dot_product_attention(x, x, x, None, 0.5)'), /training mode/);
  assert.equal(await warningsOf('torch.scaled_dot_product_attention(x, x, x, None, 0.)'), '');
});

test('a change to a buffer that overlaps another is refused', () =>
  refused(convert(join(fixtures, 'api/overlapping.pt2')), 'UNSUPPORTED', 'changes whole', 'shares memory with part'));

test('code that sets an attribute of a list, or changes a tuple, is DAMAGED', async () => {
  for (const line of ['a.b = 1', 'c = torch.pop((1, 2))']) {
    await refused(convert(scripted('a = annotate(List[int], [])', line, 'return x'), { inputs }), 'DAMAGED');
  }
});

test('a tuple is no instance of a shorter one', async () => {
  const code = scripted('if isinstance((1, 2), tuple[int]):', ' x = torch.neg(x)', 'return torch.sum(x)');
  const session = await InferenceSession.create(code, { inputs: [{ type: 'float32', dims: [3] }] });
  assert.equal((await session.run(await session.exampleInputs())).output.data[0], 3);
  await session.release();
});
