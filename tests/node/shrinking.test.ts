import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { convert, InferenceSession, inspect } from 'lowtorch';
import { feedsOf, recordOf } from '../support/cases.ts';
import { lowtorch } from '../support/cli.ts';
import { fixtures, temporaryFolder } from '../support/fixtures.ts';
import { loadPeer } from '../support/peer.ts';
import { refused } from '../support/refusals.ts';

const mixed = join(fixtures, 'shrinking/mixed.pt2');
const recorded = JSON.parse(readFileSync(`${mixed}.json`, 'utf8'));

/** Of each output, from PyTorch's. */
function relativeErrors(got): number[] {
  return recorded.outputs.map(({ data, dtype }, output) => {
    assert.equal(got[output].dtype, dtype);
    return Math.hypot(...data.map((value, at) => value - Number(got[output].data[at]))) / Math.hypot(...data);
  });
}

for (const [weights, bound, kept, count] of [
  ['float16', 0.002, ['huge', 'tiny'], 8],
  ['int8', 0.03, [], 10],
] as const) {
  for (const opset of [8, 11, 13, 18, 23]) {
    test(`${weights} weights at opset ${opset} stay close to PyTorch, and the report says how close`, async () => {
      const [plain, { onnx, report }] = [await convert(mixed, { opset }), await convert(mixed, { opset, weights })];
      assert.equal(plain.report.weights, null);
      assert.deepEqual([report.inputs, report.outputs], [plain.report.inputs, plain.report.outputs]);
      assert.deepEqual([report.weights.type, report.weights.kept, report.weights.count], [weights, kept, count]);
      const stored = (await inspect(onnx)).weights.filter(({ type }) => type === weights);
      assert.equal(stored.length, count);
      const saved = plain.onnx.size - onnx.size;
      assert.ok(saved <= report.weights.savedBytes && saved > report.weights.savedBytes - 200 * count, `${saved}`);

      const session = await InferenceSession.create(onnx);
      const peer = await loadPeer(new Uint8Array(await onnx.arrayBuffer()), recorded);
      for (const got of [recordOf(session.outputNames, await session.run(feedsOf(recorded))), await peer.outputs()]) {
        for (const [output, error] of relativeErrors(got).entries()) {
          const stated = report.weights.errors[output].relativeError;
          assert.ok(error < bound && Math.abs(stated - error) < 0.05 * error, `${error}, stated as ${stated}`);
        }
      }
    });
  }
}

test('a model of 16-bit floats keeps its types, and gains only from int8', async () => {
  const halves = join(fixtures, 'shrinking/halves.pt2');
  assert.equal((await convert(halves, { weights: 'float16' })).report.weights.count, 0);
  const { report } = await convert(halves, { weights: 'int8' });
  assert.deepEqual([report.weights.count, report.outputs[0].type], [1, 'float16']);
  assert.ok(report.weights.errors[0].maxError > 0 && report.weights.errors[0].cosine > 0.9999);
});

test('a weight that streams in several pieces gets the right scale in each', async () => {
  const wide = join(fixtures, 'shrinking/wide.pt2');
  for (const weights of ['float16', 'int8'] as const) {
    const { report } = await convert(wide, { weights });
    assert.ok(report.weights.savedBytes > 6e5 && report.weights.errors[0].relativeError < 0.01, weights);
  }
});

test('another type is refused, in the API and on the command line, which prints the saving', async () => {
  await refused(convert(mixed, { weights: 'int2' as never }), 'INVALID_INPUT', 'int8');
  const args = ['convert', mixed, '-o', join(temporaryFolder(), 'a.onnx'), '--weights'];
  lowtorch(2, ...args, 'int2');
  assert.match(
    lowtorch(0, ...args, 'float16').stdout,
    /Stored 8 weights as float16.*huge stays.*scores +largest error/s,
  );
});
