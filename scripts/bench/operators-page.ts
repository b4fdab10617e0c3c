import { InferenceSession } from 'lowtorch';
import { readNpz } from 'lowtorch/numpy';
import { bytesAt } from '../../tests/support/cases.ts';
import { attempt, duel, ourContender, peerContender } from './duel.ts';
import { drift, mismatch, signatureMismatch, truncatedMismatch } from './mismatch.ts';
import type { Footprint, Trial } from './operators-memory.ts';

const RANDOM = /^(Random|Bernoulli)/;

/** A wasm's memory never shrinks, so each case gets a worker with an instance of its own. */
async function footprintOf(trial: Trial): Promise<Footprint> {
  const worker = new Worker('operators-memory.js', { type: 'module' });
  try {
    return await new Promise((resolve, reject) => {
      worker.onmessage = ({ data }) => (typeof data === 'string' ? reject(new Error(data)) : resolve(data));
      worker.onerror = ({ message }) => reject(new Error(message));
      worker.postMessage(trial);
    });
  } finally {
    worker.terminate();
  }
}

export async function measure(name: string, peerTruncates: boolean, runs: number) {
  const model = await bytesAt(`${name}/model.onnx`);
  const feeds = readNpz(await bytesAt(`${name}/feeds.npz`));
  const ours = await attempt(async () => ourContender(await InferenceSession.create(model, { worker: false }), feeds));
  const peer = await attempt(() => peerContender(model, feeds, 1));
  const compare = RANDOM.test(name) ? signatureMismatch : peerTruncates ? truncatedMismatch : mismatch;
  const wrong = ours.value && peer.value && (await compare(ours.value.outputs, peer.value.outputs));
  const times = await duel(ours.value, peer.value, { warmUpMilliseconds: 120, runs, timedMilliseconds: 200 });
  const drifted = ours.value && !RANDOM.test(name) ? await drift(ours.value) : undefined;
  await Promise.all([ours.value?.release(), peer.value?.release()]);
  const memory = ours.value && (await attempt(() => footprintOf({ model, feeds })));
  return {
    times,
    footprint: memory?.value,
    fault: ours.error ?? wrong ?? drifted ?? memory?.error,
    peerError: peer.error,
  };
}
