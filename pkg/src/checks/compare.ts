// How far one tensor is from another, and whether that counts as the same.

import { cast } from '../cast.ts';
import type { WeightType } from '../generated/types.js';
import type { Tensor } from '../tensor.ts';

/** Of one output. Each figure is infinite or NaN if the shapes differ, or a value that is not finite has moved. */
export interface OutputError {
  name: string;
  /** The largest difference of an element. */
  maxError: number;
  /** The Euclidean distance, as a share of the expected tensor's length. */
  relativeError: number;
  cosine: number;
}

export interface Criteria {
  tolerance?: number;
  weights?: WeightType;
}

/** Rounding moves single elements of a shrunk model by much, so it is judged as a whole. 0.14 is a cosine of 0.99. */
export const SHRUNK_TOLERANCES: Record<WeightType, number> = { float16: 0.01, int8: 0.14 };
const ABSOLUTE_TOLERANCE = 1e-5;

const numbersOf = (tensor: Tensor) =>
  tensor.type === 'float32' ? (tensor.data as Float32Array) : cast(tensor, 'float64').data;
const haveSameDims = (a: Tensor, b: Tensor) => a.dims.join() === b.dims.join();

/** Equal infinities and NaNs in the same place are no difference. */
function distance(a: number, b: number): number {
  if (a === b || (Number.isNaN(a) && Number.isNaN(b))) return 0;
  return Number.isNaN(a - b) ? Infinity : Math.abs(a - b);
}

export function errorOf(name: string, got: Tensor, expected: Tensor): OutputError {
  if (!haveSameDims(got, expected)) return { name, maxError: Infinity, relativeError: Infinity, cosine: NaN };
  const [ours, theirs] = [numbersOf(got), numbersOf(expected)];
  let [maxError, squares, dot, ourSquares, theirSquares] = [0, 0, 0, 0, 0];
  for (let index = 0; index < ours.length; index++) {
    const [a, b] = [ours[index] as number, theirs[index] as number];
    const error = distance(a, b);
    maxError = Math.max(maxError, error);
    squares += error * error;
    if (error === 0 && !Number.isFinite(a)) continue;
    dot += a * b;
    ourSquares += a * a;
    theirSquares += b * b;
  }
  if (maxError === 0) return { name, maxError, relativeError: 0, cosine: 1 };
  const cosine = Math.min(dot / Math.sqrt(ourSquares) / Math.sqrt(theirSquares), 1);
  return { name, maxError, relativeError: Math.sqrt(squares / theirSquares), cosine };
}

function medianMagnitude(values: Float32Array | Float64Array): number {
  const sorted = values.filter(Number.isFinite).map(Math.abs).sort();
  return ((sorted[(sorted.length - 1) >> 1] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
}

export function matches(got: Tensor, expected: Tensor, error: OutputError, { tolerance, weights }: Criteria): boolean {
  if (!Number.isFinite(error.maxError)) return false;
  if (!got.type.includes('float')) {
    // Doubles cannot tell large integers apart.
    const exact = cast(expected, got.type).data;
    return error.maxError === 0 && got.data.every((value, index) => value === exact[index]);
  }
  if (error.maxError <= ABSOLUTE_TOLERANCE) return true;
  if (weights) return error.relativeError <= (tolerance ?? SHRUNK_TOLERANCES[weights]);
  const share = tolerance ?? (got.type.endsWith('float16') ? 1e-2 : 1e-3);
  const [ours, theirs] = [numbersOf(got), numbersOf(expected)];
  const typical = medianMagnitude(theirs);
  return theirs.every((value, index) => {
    const error = distance(ours[index] as number, value);
    return error === 0 || error <= share * (Math.abs(value) + typical) + ABSOLUTE_TOLERANCE;
  });
}
