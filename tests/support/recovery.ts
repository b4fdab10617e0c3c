// The part of the API's tests about runs that overlap, and work that cannot end well.

import { assert } from 'chai';
import { convert, InferenceSession, inspect, type SessionOptions, Tensor } from 'lowtorch';
import { assertMatches, bytesAt, caseAt, checkModel, checkSession, feedsOf, recordOf } from './cases.ts';
import { refused, rejection } from './refusals.ts';

const CONVNET = 'samples/torch-2.16/convnet.pt2';

const integer = (value: bigint, dims: number[]) => new Tensor('int64', BigInt64Array.of(value), dims);

export async function loaded(url: string, options?: SessionOptions) {
  return { session: await InferenceSession.create(url, options), recorded: await caseAt(`${url}.json`) };
}

export const recoveryTests = (options: SessionOptions): Record<string, (base: string) => Promise<void>> => ({
  async 'overlapping runs each see the feeds that they were given'(base) {
    const { session, recorded } = await loaded(base + CONVNET, options);
    const feeds = feedsOf(recorded);
    const data = feeds.x?.data as Float32Array;
    const original = data.slice();
    const first = session.run(feeds);
    data.fill(0);
    const second = session.run(feeds);
    data.set(original);
    const outputs = await Promise.all([first, second, session.run(feeds)]);
    const [before, zeroed, after] = outputs.map((output) => recordOf(session.outputNames, output));
    assertMatches(before ?? [], recorded.outputs);
    assert.deepEqual(after, before);
    assert.notDeepEqual(zeroed, before);
    assert.deepEqual(data, original);
  },

  async 'release lets started runs end, and refuses later ones'(base) {
    const { session, recorded } = await loaded(base + CONVNET, options);
    await Promise.all([checkSession(session, recorded), session.release()]);
    await refused(session.run(feedsOf(recorded)), 'INVALID_INPUT', 'released');
    await session.release();
  },

  async 'an endless Loop is aborted, while other sessions and then its own go on'(base) {
    const session = await InferenceSession.create(`${base}api/counting.onnx`, options);
    const x = new Tensor('float32', Float32Array.of(2), []);
    const controller = new AbortController();
    const endless = rejection(session.run({ x, rounds: integer(2n ** 62n, []) }, { signal: controller.signal }));
    const queued = session.run({ x, rounds: integer(3n, []) });
    await checkModel(base + CONVNET, [await caseAt(`${base + CONVNET}.json`)], options);
    controller.abort();
    assert.strictEqual(await endless, controller.signal.reason);
    assert.deepEqual((await queued).y?.data, Float32Array.of(-2));
  },

  async 'a run that times out among its kernels leaves the next one of that shape right'(base) {
    const url = `${base}api/endless/products.onnx`;
    const [session, fresh] = [await InferenceSession.create(url, options), await InferenceSession.create(url, options)];
    const data = Float32Array.from({ length: 400 ** 2 }, (_, at) => Math.sin(at * at) / 14);
    const feeds = (rounds: bigint) => ({ x: new Tensor('float32', data, [400, 400]), rounds: integer(rounds, []) });
    const wanted = (await fresh.run(feeds(2n))).y?.data as Float32Array;
    // Each ends at another place, before the Loop or in it.
    for (const delay of [1, 3, 5, 50]) {
      const signal = AbortSignal.timeout(delay);
      assert.strictEqual(await rejection(session.run(feeds(2n ** 62n), { signal })), signal.reason);
      const got = (await session.run(feeds(2n))).y?.data as Float32Array;
      assert.equal(
        wanted.findIndex((value, at) => value !== got[at]),
        -1,
      );
    }
  },

  async 'a run that needs too much memory is LIMIT, and the session goes on'(base) {
    const session = await InferenceSession.create(`${base}api/filling.onnx`, options);
    for (const size of [2n ** 30n, 2n ** 32n + 5n, 2n ** 62n]) {
      await refused(session.run({ size: integer(size, [1]) }), 'LIMIT');
    }
    assert.deepEqual((await session.run({ size: integer(5n, [1]) })).y?.data, Float32Array.of(5));
  },

  async 'a model too large to run says how much memory it needs, before it reads its weights'(base) {
    const creating = InferenceSession.create(`${base}api/vast.onnx`, { ...options, externalData: new Uint8Array() });
    await refused(creating, 'LIMIT', '5.00 GB');
  },

  async "a caller's arrays are neither changed nor detached"(base) {
    const [bytes, recorded] = [await bytesAt(base + CONVNET), await caseAt(`${base + CONVNET}.json`)];
    const feeds = feedsOf(recorded);
    for (const source of [bytes, bytes.buffer]) {
      await Promise.all([convert(source), inspect(source)]);
      const session = await InferenceSession.create(source, options);
      await Promise.all([session.run(feeds), session.profile(feeds), session.release()]);
    }
    assert.deepEqual([bytes, feeds], [await bytesAt(base + CONVNET), feedsOf(recorded)]);
  },
});

let older: InferenceSession;

export async function openBeforeCrash(base: string): Promise<void> {
  older = await InferenceSession.create(base + CONVNET);
}

/** The next job must be set to crash. */
export async function checkCrash(base: string, code: string): Promise<void> {
  const recorded = await caseAt(`${base + CONVNET}.json`);
  await refused(convert(base + CONVNET), code);
  await checkSession(await InferenceSession.create(base + CONVNET), recorded);
  await refused(older.run(feedsOf(recorded)), 'INTERNAL', 'new session');
  await older.release();
}
