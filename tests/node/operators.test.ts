// Replays what tests/record/operators.py recorded from PyTorch, through the built package.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { inflateSync } from 'node:zlib';
import { convert, InferenceSession, Tensor } from 'lowtorch';
import * as ort from 'onnxruntime-web';
import { assertMatches, type Recorded, recordOf } from '../support/cases.ts';
import { fixtures } from '../support/fixtures.ts';
import { bytesOf, type Frame, feedsFor, framesOf, type PackedArray, unpack } from '../support/frames.ts';

interface Case {
  name: string;
  opset: number;
  model: PackedArray;
  runs: PackedArray[][];
  /** Of an output that is not definite, only the type and the shape count. */
  wanted: { array: PackedArray; definite: boolean }[][];
}

interface Session<T> {
  inputNames: readonly string[];
  outputNames: readonly string[];
  run(feeds: Record<string, T>): Promise<Record<string, unknown>>;
  release(): Promise<void>;
}

ort.env.wasm.numThreads = 1;

const bytes = inflateSync(readFileSync(join(fixtures, 'operators.zlib')));
let position = 0;
const cases = [
  ...framesOf<Case>((length) => {
    position += length;
    return new Uint8Array(bytes.subarray(position - length, position));
  }),
];

async function replay<T>(frame: Frame<Case>, session: Session<T>, make: Parameters<typeof feedsFor<T>>[2]) {
  try {
    for (const [run, wanted] of frame.message.wanted.entries()) {
      const inputs = (frame.message.runs[run] ?? []).map((array) => unpack(frame, array));
      const got = recordOf(session.outputNames, await session.run(feedsFor(session.inputNames, inputs, make)));
      const want = wanted.flatMap(({ array }) => recordOf([''], { '': unpack(frame, array) }));
      const definite = (output: Recorded, at: number) => (wanted[at]?.definite ? output : { ...output, data: [] });
      assertMatches(got, want.map(definite));
    }
  } finally {
    await session.release();
  }
}

async function onnxOf(frame: Frame<Case>): Promise<Uint8Array> {
  const { onnx } = await convert(bytesOf(frame, frame.message.model), { opset: frame.message.opset });
  return new Uint8Array(await onnx.arrayBuffer());
}

async function checkAll(check: (frame: Frame<Case>) => Promise<void>): Promise<void> {
  assert.ok(cases.length > 0);
  const failures: string[] = [];
  for (const frame of cases) await check(frame).catch((error) => failures.push(`${frame.message.name}: ${error}`));
  assert.deepEqual(failures, []);
}

test('recorded operators match PyTorch as .pt2 files', () =>
  checkAll(async (frame) =>
    replay<Tensor>(frame, await InferenceSession.create(bytesOf(frame, frame.message.model)), Tensor),
  ));

test('recorded operators match PyTorch as our ONNX files', () =>
  checkAll(async (frame) => replay<Tensor>(frame, await InferenceSession.create(await onnxOf(frame)), Tensor)));

test('those files match in onnxruntime-web, where it has the kernels', async (context) => {
  let lacking = 0;
  await checkAll(async (frame) => {
    const arrays = [...frame.message.runs.flat(), ...frame.message.wanted.flat().map(({ array }) => array)];
    try {
      if (arrays.some(({ dtype }) => dtype === 'bfloat16')) lacking++;
      else
        await replay<ort.Tensor>(
          frame,
          await ort.InferenceSession.create(await onnxOf(frame), { logSeverityLevel: 4 }),
          ort.Tensor,
        );
    } catch (error) {
      if (!/Could not find an implementation/.test(String(error))) throw error;
      lacking++;
    }
  });
  context.diagnostic(`onnxruntime-web lacks a kernel or a type for ${lacking} of ${cases.length} cases`);
  assert.ok(lacking < cases.length / 2);
});
