import type { PlainTensor } from '../tensors.ts';
import { numbersOf, rangeOf } from './numbers.ts';

const MAX_COLUMNS = 500;

/** The figures are those of the finite values. */
export interface Summary {
  count: number;
  notFinite: number;
  min: number;
  max: number;
  mean: number;
  /** The range of each run of values, for a plot. */
  columns: { min: number; max: number }[];
}

export function summarise(tensor: PlainTensor): Summary {
  const values = numbersOf(tensor);
  const count = values.length;
  let [sum, finite] = [0, 0];
  for (let index = 0; index < count; index++) {
    if (!Number.isFinite(values[index])) continue;
    sum += values[index] as number;
    finite++;
  }
  const length = Math.min(count, MAX_COLUMNS);
  const edge = (column: number) => Math.floor((column * count) / length);
  const columns = Array.from({ length }, (_, column) => rangeOf(values.subarray(edge(column), edge(column + 1))));
  const min = Math.min(...columns.map((column) => column.min));
  const max = Math.max(...columns.map((column) => column.max));
  return { count, notFinite: count - finite, min, max, mean: sum / finite, columns };
}
