import { cast, type TensorType } from 'lowtorch';
import { checkedCount, type PlainTensor } from '../tensors.ts';

/** The elements, whatever their type. The array may be the tensor's own. */
export function numbersOf(tensor: PlainTensor): Float32Array | Float64Array {
  const { type, data } = tensor;
  if (type === 'float32' || type === 'float64') return data as Float32Array | Float64Array;
  return cast(tensor, type.endsWith('16') ? 'float32' : 'float64').data;
}

/** Of the finite values. */
export function rangeOf(values: Float32Array | Float64Array): { min: number; max: number } {
  let [min, max] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (let index = 0; index < values.length; index++) {
    const value = values[index] as number;
    if (!Number.isFinite(value)) continue;
    min = Math.min(min, value);
    max = Math.max(max, value);
  }
  return { min, max };
}

export function largestAt(values: ArrayLike<number>): number {
  let best = 0;
  for (let index = 1; index < values.length; index++) {
    if ((values[index] as number) > (values[best] as number)) best = index;
  }
  return best;
}

export const sigmoid = (score: number) => 1 / (1 + Math.exp(-score));

/** Wide enough for the rounding of bfloat16. */
const SUM_TOLERANCE = 0.01;

export const areShares = (values: Iterable<number>) => Array.from(values).every((value) => value >= 0 && value <= 1);

export const addUpToOne = (values: Float32Array | Float64Array) =>
  areShares(values) && Math.abs(Array.from(values).reduce((sum, value) => sum + value, 0) - 1) < SUM_TOLERANCE;

/** A tensor with a copy of `item` for each member of its batch. */
export function repeated(item: ArrayLike<number>, type: TensorType, dims: number[]): PlainTensor {
  const data = new Float32Array(checkedCount(dims));
  for (let start = 0; start < data.length; start += item.length) data.set(item, start);
  const tensor = { type: 'float32', data, dims } as const;
  return type === 'float32' ? tensor : cast(tensor, type);
}

export const repeatNotes = (copies: number) => (copies > 1 ? [`Repeated ${copies} times to fill the batch.`] : []);
