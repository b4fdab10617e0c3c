// onnxruntime-web: the second opinion, and the benchmark's peer.

import * as ort from 'onnxruntime-web';
import { type Case, feedsOf, recordOf } from './cases.ts';

/** The first call fixes the number of threads. */
export async function loadPeer(onnx: Uint8Array, recorded: Case, threads = 1) {
  ort.env.wasm.numThreads = threads;
  const session = await ort.InferenceSession.create(onnx, { executionProviders: ['wasm'] });
  const feeds = Object.fromEntries(
    Object.entries(feedsOf(recorded)).map(([name, { type, data, dims }]) => [
      name,
      new ort.Tensor(type as ort.Tensor.Type, data, dims),
    ]),
  );
  return {
    run: () => session.run(feeds),
    outputs: async () => recordOf(session.outputNames, await session.run(feeds)),
    release: () => session.release(),
  };
}
