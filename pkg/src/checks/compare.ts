// How far one tensor is from another, and whether that counts as the same.

import { cast, widened } from '../cast.ts';
import type { WeightType } from '../generated/types.js';
import { elementsFrom, Tensor } from '../tensor.ts';

/** Of one output. Each figure is infinite or NaN if the shapes differ, or a value that is not finite has moved. */
export interface OutputError {
  name: string;
  /** The largest difference of an element. */
  maxError: number;
  /** The Euclidean distance, as a share of the expected tensor's length. */
  relativeError: number;
  cosine: number;
  /** Only if they differ. */
  shapes?: { got: readonly number[]; expected: readonly number[] };
}

export interface Criteria {
  tolerance?: number;
  /** The type to which the file rounds its weights or its arithmetic. */
  weights?: WeightType;
  /** What such weights cost in a sound file. */
  rounding?: OutputError[];
}

/** Rounding moves single elements of a shrunk model by much, so it is judged as a whole. 0.14 is a cosine of 0.99. */
export const SHRUNK_TOLERANCES: Record<WeightType, number> = { float16: 0.01, int8: 0.14, int4: 0.45 };
const ABSOLUTE_TOLERANCE = 1e-5;

/** So many elements take a few milliseconds. */
const SLICE_LENGTH = 2 ** 17;
const TIME_SLICE_MS = 20;

/** An output, and what it should be. */
export interface Compared {
  got: Tensor;
  expected: Tensor;
  signal?: AbortSignal;
}

const numbersOf = (tensor: Tensor) =>
  tensor.type === 'float32' ? (tensor.data as Float32Array) : cast(tensor, 'float64').data;

/** This runs on the caller's thread, which may be a page's. So it gives the thread back now and then. */
async function eachSlice({ got, expected, signal }: Compared, visit: (got: Tensor, expected: Tensor) => void) {
  let since = performance.now();
  const [ours, theirs] = [widened(got), widened(expected)];
  for (let start = 0; start < got.size; start += SLICE_LENGTH) {
    const sliceOf = ({ type, data }: Tensor) => new Tensor(type, elementsFrom(data, start, SLICE_LENGTH));
    visit(sliceOf(ours), sliceOf(theirs));
    if (performance.now() - since < TIME_SLICE_MS) continue;
    await new Promise((resume) => setTimeout(resume));
    signal?.throwIfAborted();
    since = performance.now();
  }
}

function eachPair(compared: Compared, visit: (got: number, expected: number) => void): Promise<void> {
  return eachSlice(compared, (got, expected) => {
    const [ours, theirs] = [numbersOf(got), numbersOf(expected)];
    for (let index = 0; index < ours.length; index++) visit(ours[index] as number, theirs[index] as number);
  });
}

/** Equal infinities and NaNs in the same place are no difference. */
function distance(a: number, b: number): number {
  if (a === b || (Number.isNaN(a) && Number.isNaN(b))) return 0;
  return Number.isNaN(a - b) ? Infinity : Math.abs(a - b);
}

/** A string that differs counts as an error of 1. */
function errorOfStrings(name: string, { got, expected }: Compared): OutputError {
  const wrong = Array.from<unknown>(got.data).filter((value, index) => value !== expected.data[index]).length;
  const share = wrong / Math.max(got.size, 1);
  return { name, maxError: Math.sign(wrong), relativeError: Math.sqrt(share), cosine: 1 - share };
}

export async function errorOf(name: string, compared: Compared): Promise<OutputError> {
  if (compared.got.dims.join() !== compared.expected.dims.join()) {
    const shapes = { got: compared.got.dims, expected: compared.expected.dims };
    return { name, maxError: Infinity, relativeError: Infinity, cosine: NaN, shapes };
  }
  if (compared.got.type === 'string' || compared.expected.type === 'string') return errorOfStrings(name, compared);
  const sums = { maxError: 0, errors: 0, products: 0, ours: 0, theirs: 0 };
  await eachPair(compared, (a, b) => {
    const error = distance(a, b);
    sums.maxError = Math.max(sums.maxError, error);
    sums.errors += error * error;
    if (error === 0 && !Number.isFinite(a)) return;
    sums.products += a * b;
    sums.ours += a * a;
    sums.theirs += b * b;
  });
  const { maxError, errors, products, ours, theirs } = sums;
  if (maxError === 0) return { name, maxError, relativeError: 0, cosine: 1 };
  const cosine = Math.min(products / Math.sqrt(ours) / Math.sqrt(theirs), 1);
  return { name, maxError, relativeError: Math.sqrt(errors / theirs), cosine };
}

/** Whether the median of the finite expected magnitudes is at least `bound`. Counting needs no sort. */
async function medianReaches(compared: Compared, bound: number): Promise<boolean> {
  const seen = { surplus: 0, largestBelow: 0, leastAbove: Infinity };
  await eachPair(compared, (_, value) => {
    const magnitude = Math.abs(value);
    if (!Number.isFinite(magnitude)) return;
    seen.surplus += magnitude < bound ? -1 : 1;
    if (magnitude < bound) seen.largestBelow = Math.max(seen.largestBelow, magnitude);
    else seen.leastAbove = Math.min(seen.leastAbove, magnitude);
  });
  return seen.surplus === 0 ? (seen.largestBelow + seen.leastAbove) / 2 >= bound : seen.surplus > 0;
}

/** Doubles cannot tell large integers apart. */
async function areEqual(compared: Compared): Promise<boolean> {
  let isEqual = true;
  await eachSlice(compared, (got, expected) => {
    const exact = cast(expected, got.type).data;
    isEqual &&= got.data.every((value, index) => value === exact[index]);
  });
  return isEqual;
}

/** Another opset or release may round other weights, so a file may be some times worse than a sound one. */
function shrunkTolerance(name: string, weights: WeightType, rounding: OutputError[] = []): number {
  const sound = rounding.find((error) => error.name === name)?.relativeError ?? Infinity;
  return Math.min(SHRUNK_TOLERANCES[weights], 3 * sound + 1e-3);
}

export async function matches(compared: Compared, error: OutputError, { tolerance, weights, rounding }: Criteria) {
  const { type } = compared.got;
  if (!Number.isFinite(error.maxError)) return false;
  if (!type.includes('float')) return error.maxError === 0 && areEqual(compared);
  if (error.maxError <= ABSOLUTE_TOLERANCE) return true;
  if (weights) return error.relativeError <= (tolerance ?? shrunkTolerance(error.name, weights, rounding));
  const share = tolerance ?? (type.endsWith('float16') ? 1e-2 : 1e-3);
  // An element may be off by a share of its own magnitude and the median one together.
  let neededMedian = 0;
  await eachPair(compared, (got, expected) => {
    const excess = distance(got, expected) - ABSOLUTE_TOLERANCE;
    if (excess > 0) neededMedian = Math.max(neededMedian, excess / share - Math.abs(expected));
  });
  return neededMedian === 0 || medianReaches(compared, neededMedian);
}
