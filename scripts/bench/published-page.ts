import { InferenceSession } from 'lowtorch';
import { bytesAt } from '../../tests/support/cases.ts';
import { attempt, duel, ourContender, peerContender, type Tensors } from './duel.ts';
import { profileSteps } from './in-page.ts';
import { drift } from './mismatch.ts';
import type { BenchOptions } from './options.ts';
import { distance, faultOf, publishedCase } from './published-case.ts';

/** A tiny model's run is shorter than the trip to a worker. */
const sessionOptions = (kind: string, { threads, worker = kind !== 'tiny' }: BenchOptions) => ({ threads, worker });

async function loadPeer(name: string, feeds: Tensors, threads: number, hasExternalData: boolean) {
  const externalData = hasExternalData ? [{ path: 'model.onnx.data', data: `${name}/model.onnx.data` }] : [];
  return peerContender(await bytesAt(`${name}/model.onnx`), feeds, threads, { externalData });
}

export async function measure(name: string, hasExternalData: boolean, options: BenchOptions) {
  const recorded = await publishedCase(name);
  const { kind, inputs } = recorded;
  const session = await attempt(() => InferenceSession.create(`${name}/model.onnx`, sessionOptions(kind, options)));
  const loaded = session.value;
  const ours = loaded && (await attempt(() => ourContender(loaded, inputs)));
  const peer = await attempt(() => loadPeer(name, inputs, loaded?.threads ?? options.threads, hasExternalData));

  const distances = {
    ours: ours?.value && (await distance(ours.value.outputs, recorded)),
    peer: peer.value && (await distance(peer.value.outputs, recorded)),
  };
  const wrong = ours?.value && (await faultOf(ours.value.outputs, recorded, distances.peer));
  const budget = { warmUpMilliseconds: 1500, runs: options.runs, timedMilliseconds: 5000, threads: loaded?.threads };
  const times = ours?.value ? await duel(ours.value, peer.value, budget) : {};
  const fault = wrong ?? (ours?.value && (await drift(ours.value)));
  return { kind, times, distances, fault, ourError: session.error ?? ours?.error, peerError: peer.error };
}

export async function profile(name: string, options: BenchOptions) {
  const { kind, inputs } = await publishedCase(name);
  const session = await InferenceSession.create(`${name}/model.onnx`, sessionOptions(kind, options));
  return profileSteps(session, inputs, options.runs);
}
