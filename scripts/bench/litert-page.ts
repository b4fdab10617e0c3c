// Runs one model here and in LiteRT.js, in a page.

import { InferenceSession, Tensor } from 'lowtorch';
import { assertMatches, bytesAt, caseAt, feedsOf, type Recorded, recordOf } from '../../tests/support/cases.ts';
import { attempt, type Contender, duel, ourContender, type Tensors } from './duel.ts';
import { drift } from './mismatch.ts';
import type { BenchOptions } from './options.ts';

export interface Subject {
  name: string;
  /** The float model of tests/conformance/models.json, whose recorded case gives the feeds and the outputs. */
  model: string;
  /** Our side then runs the published file that has the subject's name. */
  isQuantised?: boolean;
}

interface PeerTensor {
  type: { layout: { dimensions: ArrayLike<number> } };
  /** It gives a copy, which outlives the tensor. */
  toTypedArray(): Float32Array;
  delete(): void;
}

interface PeerModel {
  run(inputs: Record<string, PeerTensor>): Promise<Record<string, PeerTensor>>;
  delete(): void;
}

/** What is used of `@litertjs/core`. It is no dependency of the project, so its own types are not at hand. */
interface LiteRt {
  loadLiteRt(script: string): Promise<unknown>;
  loadAndCompile(file: Uint8Array, options: { accelerator: 'wasm' }): Promise<PeerModel>;
  Tensor: new (data: Float32Array | Int32Array, shape: number[]) => PeerTensor;
}

const PEER_MODULE = '/litert.js';
/** This is the build for one thread with relaxed SIMD. Naming it rules out a silent fall back to the slower one. */
const PEER_RUNTIME = '/litert_wasm_internal.js';

const LEAST_COSINE = 0.9;

/** The peer's files take 32-bit tokens, and channels-last images. */
function inPeerForm({ type, data, dims }: Tensor) {
  if (type === 'int64') return { data: Int32Array.from(data as BigInt64Array, Number), shape: [...dims] };
  const [, channels, height, width] = dims as [1, number, number, number];
  const sourceOf = (index: number) => (index % channels) * height * width + Math.floor(index / channels);
  const pixels = Float32Array.from({ length: data.length }, (_, index) => data[sourceOf(index)] as number);
  return { data: pixels, shape: [1, height, width, channels] };
}

/** A run goes from typed arrays to typed arrays, as ours does. The change of form is left out of it. */
async function liteRtContender(file: Uint8Array, feeds: Tensors): Promise<Contender> {
  const liteRt: LiteRt = await import(PEER_MODULE);
  await liteRt.loadLiteRt(PEER_RUNTIME);
  const model = await liteRt.loadAndCompile(file, { accelerator: 'wasm' });
  const arrays = Object.values(feeds).map(inPeerForm);
  const copied = (tensor: PeerTensor) =>
    new Tensor('float32', tensor.toTypedArray(), Array.from(tensor.type.layout.dimensions));
  async function run(): Promise<Tensors> {
    const inputs = Object.fromEntries(
      arrays.map(({ data, shape }, index) => [`args_${index}`, new liteRt.Tensor(data, shape)]),
    );
    const results = await model.run(inputs);
    const outputs = Object.fromEntries(Object.entries(results).map(([name, tensor]) => [name, copied(tensor)]));
    for (const tensor of [...Object.values(inputs), ...Object.values(results)]) tensor.delete();
    return outputs;
  }
  return { outputs: await run(), run, release: async () => model.delete() };
}

/** The published MiniLM also takes the token types, which PyTorch's sets to zero by itself. */
function withTokenTypes(feeds: Tensors, session: InferenceSession): Tensors {
  if (!session.inputNames.includes('token_type_ids')) return feeds;
  const { data, dims } = feeds.input_ids as Tensor;
  return { ...feeds, token_type_ids: new Tensor('int64', new BigInt64Array(data.length), dims) };
}

function centred({ data }: Recorded): number[] {
  const values = data.map(Number);
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  return values.map((value) => value - mean);
}

const dot = (left: number[], right: number[]) =>
  left.reduce((sum, value, index) => sum + value * (right[index] as number), 0);

/** The means are taken out first. ResNet-50's logits share a large offset, which would bring any two close to 1. */
function cosineOf(got: Recorded, wanted: Recorded): number {
  const [left, right] = [centred(got), centred(wanted)];
  return dot(left, right) / Math.sqrt(dot(left, left) * dot(right, right));
}

/** The quantised files give only the first output of the float model. */
function assertResembles(got: Recorded[], wanted: Recorded): void {
  const shapes = got.map(({ shape }) => `[${shape}]`).join();
  if (shapes !== `[${wanted.shape}]`) throw new Error(`outputs are ${shapes}, not [${wanted.shape}]`);
  const cosine = cosineOf(got[0] as Recorded, wanted);
  if (!(cosine >= LEAST_COSINE)) throw new Error(`the cosine is ${cosine.toFixed(4)}, under ${LEAST_COSINE}`);
}

/** Each converter names the outputs in its own way, so they are paired by position. */
async function judge(side: Contender, recorded: Recorded[], { isQuantised }: Subject) {
  const got = recordOf(Object.keys(side.outputs), side.outputs);
  const wanted = recorded.map(({ name: _, ...output }) => output);
  const first = wanted[0] as Recorded;
  const { error } = await attempt(async () => (isQuantised ? assertResembles(got, first) : assertMatches(got, wanted)));
  return { cosine: cosineOf(got[0] as Recorded, first), fault: error ?? (await drift(side)) };
}

export async function measure(subject: Subject, { runs, worker = true }: BenchOptions) {
  const recorded = await caseAt(`${subject.model}/cases/example.json`);
  const feeds = feedsOf(recorded);
  const source = `${subject.name}/${subject.isQuantised ? 'model.onnx' : 'model.pt2'}`;
  const session = await InferenceSession.create(source, { threads: 1, worker });
  const ours = await ourContender(session, withTokenTypes(feeds, session));
  const peer = await liteRtContender(await bytesAt(`${subject.name}.tflite`), feeds);

  const times = await duel(ours, peer, { warmUpMilliseconds: 3000, runs, timedMilliseconds: 15_000 });

  const cosines = [];
  const faults = [];
  for (const [name, side] of Object.entries({ lowtorch: ours, 'LiteRT.js': peer })) {
    const { cosine, fault } = await judge(side, recorded.outputs, subject);
    cosines.push(cosine);
    if (fault) faults.push(`in ${name}, ${fault}`);
  }
  return { times, cosines, faults };
}
