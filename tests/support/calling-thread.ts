// The part of the API's tests about sessions with `worker: false`.

import { assert } from 'chai';
import { convert, InferenceSession, Tensor } from 'lowtorch';
import { bytesAt, caseAt, checkModel, checkSession, feedsOf } from './cases.ts';
import { recoveryTests } from './recovery.ts';
import { refused, rejection } from './refusals.ts';

const CONVNET = 'samples/torch-2.16/convnet.pt2';
const HERE = { worker: false };

/** The wasm reads the clock in every job, so this unwinds through its frames as a trap does. */
function plantFault(fault: Error): void {
  performance.now = () => {
    Reflect.deleteProperty(performance, 'now');
    throw fault;
  };
}

const TESTS: Record<string, (base: string) => Promise<void>> = {
  ...recoveryTests(HERE),

  async 'every kind of source gives the results of the worker, on one thread'(base) {
    const recorded = await caseAt(`${base + CONVNET}.json`);
    const bytes = await bytesAt(base + CONVNET);
    const inWorker = await InferenceSession.create(bytes, { worker: true });
    const wanted = await inWorker.run(feedsOf(recorded));
    for (const source of [base + CONVNET, bytes, new Blob([bytes])]) {
      const session = await InferenceSession.create(source, { ...HERE, threads: 2 });
      assert.equal(session.threads, 1);
      assert.deepEqual(await session.run(feedsOf(recorded)), wanted);
      assert.deepEqual(await session.exampleInputs(), await inWorker.exampleInputs());
      assert.isAbove((await session.profile(feedsOf(recorded))).flops, 0);
      await session.release();
    }
  },

  async 'wrong options, files and feeds are refused, and the next run works'(base) {
    await refused(InferenceSession.create(base + CONVNET, { worker: 0 as never }), 'INVALID_INPUT', 'worker');
    await refused(InferenceSession.create(new Uint8Array(64), HERE), 'NOT_A_MODEL');
    const session = await InferenceSession.create(base + CONVNET, HERE);
    await refused(session.run({ x: new Tensor('int32', new Int32Array(192), [1, 3, 8, 8]) }), 'INVALID_INPUT', 'int32');
    await checkSession(session, await caseAt(`${base + CONVNET}.json`));
  },

  async 'loading is aborted'(base) {
    const controller = new AbortController();
    const options = { ...HERE, signal: controller.signal, onProgress: () => controller.abort() };
    const error = await rejection(InferenceSession.create(await bytesAt(base + CONVNET), options));
    assert.strictEqual(error, controller.signal.reason);
  },

  async 'after a crash, its older sessions fail clearly, and new ones and those of the worker work'(base) {
    const recorded = await caseAt(`${base + CONVNET}.json`);
    const inWorker = await InferenceSession.create(base + CONVNET);
    const older = await InferenceSession.create(base + CONVNET, HERE);
    plantFault(new WebAssembly.RuntimeError('unreachable'));
    await refused(older.run(feedsOf(recorded)), 'LIMIT');
    await checkSession(await InferenceSession.create(base + CONVNET, HERE), recorded);
    await refused(older.run(feedsOf(recorded)), 'INTERNAL', 'new session');
    await older.release();
    await checkSession(inWorker, recorded);
  },
};

export const CALLING_THREAD = Object.fromEntries(
  Object.entries(TESTS).map(([name, check]) => [`on the calling thread, ${name}`, check]),
);

/** For a page or a process that can start no worker. */
export async function checkWithoutWorkers(base: string): Promise<void> {
  const recorded = await caseAt(`${base + CONVNET}.json`);
  const session = await InferenceSession.create(base + CONVNET, { threads: 2 });
  assert.equal(session.threads, 1);
  await checkSession(session, recorded);
  await checkModel((await convert(base + CONVNET)).onnx, [recorded]);
  await refused(InferenceSession.create(base + CONVNET, { worker: true }), 'INTERNAL', 'worker failed');
}
