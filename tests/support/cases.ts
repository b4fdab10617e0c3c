// Recorded cases, and what it means to match one. Runs in Node and in the browser.

import { InferenceSession, type ModelOptions, type Source, Tensor, type TensorType } from 'lowtorch';
import { valuesOf } from '../../pkg/src/cli/values.ts';
import { median } from './median.ts';

export interface Recorded {
  name?: string;
  dtype: TensorType;
  shape: readonly number[];
  /** NaN and the infinities are strings. */
  data: (number | boolean | string | bigint)[];
  /**
   * The Euclidean distance between onnxruntime's outputs with and without its optimisations, or between those of
   * PyTorch's quantised engines. Quantisation magnifies last-bit differences until neither matches itself element by element.
   */
  spread?: number;
}

/** An output with a spread may be this many times as far from the recorded one. */
export const MAX_SPREADS = 1.5;

export interface Case {
  inputs: Recorded[];
  outputs: Recorded[];
  /** The first axis counts runs, each of which gets the state that the one before left. */
  isStream?: boolean;
}

function toTensor({ dtype, shape, data }: Recorded): Tensor {
  if (dtype === 'int64') return new Tensor(dtype, BigInt64Array.from(data, BigInt), shape);
  if (dtype === 'bool') return new Tensor(dtype, Uint8Array.from(data, Number), shape);
  return new Tensor(dtype, Float32Array.from(data, Number), shape);
}

export function feedsOf({ inputs }: Case): Record<string, Tensor> {
  return Object.fromEntries(inputs.map((input) => [input.name, toTensor(input)]));
}

export function recordOf(names: readonly string[], outputs: Record<string, unknown>): Recorded[] {
  return names.map((name) => {
    const tensor = outputs[name] as Tensor;
    return { name, dtype: tensor.type, shape: tensor.dims, data: valuesOf(tensor) };
  });
}

/** For each element, its error as a share of what is allowed. */
function errorShares(got: Recorded, want: Recorded): number[] {
  const exactly = (same: boolean) => (same ? 0 : Number.POSITIVE_INFINITY);
  if (!want.dtype.includes('float')) {
    return want.data.map((value, index) => exactly(BigInt(value) === BigInt(got.data[index] ?? 'missing')));
  }
  const wanted = want.data.map(Number);
  if (want.spread) {
    const squares = wanted.reduce((sum, value, index) => sum + (Number(got.data[index]) - value) ** 2, 0);
    return [Number.isNaN(squares) ? Number.POSITIVE_INFINITY : Math.sqrt(squares) / (MAX_SPREADS * want.spread)];
  }
  const typical = median(wanted.filter(Number.isFinite).map(Math.abs));
  const relative = want.dtype === 'float16' ? 1e-2 : 1e-3;
  return wanted.map((value, index) => {
    const actual = Number(got.data[index]);
    if (!Number.isFinite(value) || !Number.isFinite(actual)) return exactly(Object.is(value, actual));
    return Math.abs(actual - value) / (relative * (Math.abs(value) + typical) + 1e-5);
  });
}

/** Throws unless the outputs match. Gives the worst error, as a share of the tolerance. */
export function assertMatches(got: Recorded[], want: Recorded[]): number {
  const signature = (outputs: Recorded[]) =>
    outputs.map(({ name, dtype, shape }, index) => `${want[index]?.name ? name : ''} ${dtype}[${shape}]`).join();
  if (signature(got) !== signature(want)) throw new Error(`outputs are ${signature(got)}, not ${signature(want)}`);
  let worst = 0;
  for (const [output, wanted] of want.entries()) {
    const actual = got[output] as Recorded;
    for (const [index, share] of errorShares(actual, wanted).entries()) {
      if (share > 1) throw new Error(`output ${output}[${index}] is ${actual.data[index]}, not ${wanted.data[index]}`);
      worst = Math.max(worst, share);
    }
  }
  return worst;
}

async function checkStream(session: InferenceSession, { inputs, outputs }: Case): Promise<number> {
  const stateNames = session.outputNames.filter((name) => name.endsWith('.next'));
  const ownNames = session.outputNames.filter((name) => !stateNames.includes(name));
  const count = inputs[0]?.shape[0] ?? 0;
  let [worst, state] = [0, {}];
  for (let step = 0; step < count; step++) {
    const part = ({ shape, data, ...rest }: Recorded) => {
      const size = data.length / count;
      return { ...rest, shape: shape.slice(1), data: data.slice(step * size, (step + 1) * size) };
    };
    const results = await session.run({ ...feedsOf({ inputs: inputs.map(part), outputs }), ...state });
    worst = Math.max(worst, assertMatches(recordOf(ownNames, results), outputs.map(part)));
    state = Object.fromEntries(stateNames.map((name) => [name.slice(0, -'.next'.length), results[name]]));
  }
  return worst;
}

export async function checkSession(session: InferenceSession, recorded: Case): Promise<number> {
  if (recorded.isStream) return checkStream(session, recorded);
  return assertMatches(recordOf(session.outputNames, await session.run(feedsOf(recorded))), recorded.outputs);
}

/** Runs all cases in one session. */
export async function checkModel(model: Source, cases: Case[], options: ModelOptions = {}): Promise<number> {
  const session = await InferenceSession.create(model, options);
  try {
    const shares = [];
    for (const recorded of cases) shares.push(await checkSession(session, recorded));
    return Math.max(...shares);
  } finally {
    await session.release();
  }
}

async function download(url: string): Promise<Response> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url}: ${response.status}`);
  return response;
}

export const bytesAt = async (url: string) => new Uint8Array(await (await download(url)).arrayBuffer());
export const caseAt = async (url: string): Promise<Case> => (await download(url)).json();
