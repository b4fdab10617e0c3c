// A published file's recorded case, and what it means to match it. tests/conformance/published writes them.

import { Tensor, type TensorType } from 'lowtorch';
import { errorOf } from '../../pkg/src/checks/compare.ts';
import { fromRaw } from '../../pkg/src/tensor.ts';
import { bytesAt, MAX_SPREADS } from '../../tests/support/cases.ts';
import type { Tensors } from './duel.ts';
import { mismatch, signatureMismatch } from './mismatch.ts';

interface Recording {
  outputs: Tensors;
  /** How far native onnxruntime is from itself after last-bit changes, as `distance` measures it. */
  spread: number;
}

export interface PublishedCase extends Recording {
  kind: string;
  /** The model magnifies its rounding, even if it is not quantised. */
  isChaotic?: boolean;
  /** Only the loudness of the output over time can be compared. */
  envelope?: boolean;
  inputs: Tensors;
  /** Outputs of other shapes, which onnxruntime gives too after such changes. */
  alternatives: Recording[];
}

type Encoded = Record<string, { dtype: TensorType; shape: number[]; b64: string }>;

/** The kinds that hold quantised models. */
const QUANTISED_KINDS = ['int8', 'int4', 'decode'];

/** 25 ms at Kokoro's rate, which spans some periods of a voice. write.py has the same. */
const FRAME_SAMPLES = 600;

export async function decoded(tensors: Encoded): Promise<Tensors> {
  const entries = Object.entries(tensors).map(async ([name, { dtype, shape, b64 }]) => {
    const { data } = fromRaw({ type: dtype, dims: shape, bytes: await bytesAt(`data:;base64,${b64}`) });
    return [name, new Tensor(dtype, data, shape)];
  });
  return Object.fromEntries(await Promise.all(entries));
}

type WrittenRecording = { spread: number; outputs: Encoded };
type Written = Omit<PublishedCase, 'inputs' | 'outputs' | 'alternatives'> &
  WrittenRecording & { inputs: Encoded; alternatives?: WrittenRecording[] };

const recordingOf = async ({ spread, outputs }: WrittenRecording) => ({ spread, outputs: await decoded(outputs) });

export async function caseOf(written: Written): Promise<PublishedCase> {
  const alternatives = await Promise.all((written.alternatives ?? []).map(recordingOf));
  return { ...written, ...(await recordingOf(written)), inputs: await decoded(written.inputs), alternatives };
}

/** The recording that has the shapes of these outputs, or else the first. */
const recordingFor = (got: Tensors, recorded: PublishedCase): Recording =>
  recorded.alternatives.find(({ outputs }) => !signatureMismatch(got, outputs)) ?? recorded;

export const publishedCase = async (name: string) => caseOf(await (await fetch(`${name}/case.json`)).json());

/** The root mean square of each frame. */
function envelopeOf(sound: Tensor): Tensor {
  const samples = sound.data as Float32Array;
  const loudness = Float32Array.from({ length: Math.floor(samples.length / FRAME_SAMPLES) }, (_, frame) =>
    Math.hypot(...samples.subarray(frame * FRAME_SAMPLES, (frame + 1) * FRAME_SAMPLES)),
  );
  return new Tensor(loudness.map((length) => length / Math.sqrt(FRAME_SAMPLES)));
}

/** The largest Euclidean distance of an output from the recorded one, as a share of its length. */
export async function distance(got: Tensors, recorded: PublishedCase): Promise<number> {
  const { outputs } = recordingFor(got, recorded);
  const view = recorded.envelope ? envelopeOf : (tensor: Tensor) => tensor;
  let largest = 0;
  for (const [name, expected] of Object.entries(outputs)) {
    const { relativeError } = await errorOf(name, { got: view(got[name] as Tensor), expected: view(expected) });
    largest = Math.max(largest, relativeError);
  }
  return largest;
}

/**
 * Says why outputs are wrong, if they are. Quantised and chaotic models are judged by distance. `peerDistance` is that
 * of onnxruntime-web, which is one more measure of how far onnxruntime is from itself.
 */
export async function faultOf(got: Tensors, recorded: PublishedCase, peerDistance = 0) {
  const { outputs, spread } = recordingFor(got, recorded);
  const wrong = await mismatch(got, outputs, recorded.kind === 'float16' ? 1e-2 : undefined);
  const isChaotic = QUANTISED_KINDS.includes(recorded.kind) || recorded.envelope || recorded.isChaotic;
  if (!wrong || !isChaotic || signatureMismatch(got, outputs)) return wrong;
  const spreads = [spread, peerDistance].filter(Number.isFinite);
  const allowed = MAX_SPREADS * Math.max(...spreads);
  const actual = await distance(got, recorded);
  return actual <= allowed ? undefined : `the distance is ${actual.toPrecision(3)}, over ${allowed.toPrecision(3)}`;
}
