import { numbersOf } from '../tasks/numbers.ts';
import type { PlainTensor } from '../tensors.ts';

/** Some columns of a tensor that has a row for each candidate box. Only the first image of a batch is read. */
export interface Columns {
  tensor: PlainTensor;
  rows: number;
  /** How many columns the tensor has. */
  width: number;
  /** Whether it holds one column after the other. */
  isTransposed: boolean;
  first: number;
  count: number;
}

export function readerOf({ tensor, rows, width, isTransposed, first, count }: Columns): (row: number) => Float64Array {
  const values = numbersOf(tensor);
  const [rowStep, columnStep] = isTransposed ? [1, rows] : [width, 1];
  return (row) => new Float64Array(count).map((_, at) => values[row * rowStep + (first + at) * columnStep] as number);
}

const SAMPLES = 64;

/** Enough rows to tell what the columns are, and few enough for the main thread. */
export function sampleOf(columns: Columns): Float64Array[] {
  const length = Math.min(columns.rows, SAMPLES);
  const read = readerOf(columns);
  return Array.from({ length }, (_, index) => read(Math.floor((index * columns.rows) / length)));
}
