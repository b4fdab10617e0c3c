import type { Tensor, TensorType } from 'lowtorch';
import { countOf } from '../ui/counts.ts';

/** What is left of a tensor after it has passed to or from a worker. */
export type PlainTensor = Pick<Tensor, 'type' | 'data' | 'dims'>;
export type Dims = readonly (number | string)[];

/** Rows of red, green, blue and alpha bytes. */
export interface Pixels {
  width: number;
  height: number;
  data: Uint8ClampedArray<ArrayBuffer>;
}

/** Past this, a tensor that is made here would take the memory of the tab. */
const MAX_ELEMENTS = 2 ** 27;

export const isFloat = (type: TensorType) => type.includes('float');

export const isIndex = (type: TensorType) => type === 'int64' || type === 'int32';

export function checkedCount(dims: readonly number[]): number {
  if (countOf(dims) <= MAX_ELEMENTS) return countOf(dims);
  throw new Error(
    `${dims.join(' × ')} is more than ${MAX_ELEMENTS.toLocaleString('en')} values. Choose smaller sizes.`,
  );
}

/** The `index`th run of `length` elements, as a vector that shares their memory. */
export function partOf({ type, data }: PlainTensor, index: number, length: number): PlainTensor {
  const start = index * length;
  const part = Array.isArray(data) ? data.slice(start, start + length) : data.subarray(start, start + length);
  return { type, data: part as PlainTensor['data'], dims: [part.length] };
}

/** The index on each axis of the `offset`th element. */
export function indexOf(offset: number, dims: readonly number[]): number[] {
  return dims.map((size, axis) => Math.floor(offset / countOf(dims.slice(axis + 1))) % size);
}

/** Where an image's sizes are among the axes. Those before `first` count images. */
export interface Layout {
  first: number;
  height: number;
  width: number;
  channels: number;
  isChannelsLast: boolean;
}

const MIN_SIDE = 4;

export const isSide = (size?: number | string) => typeof size === 'string' || (size ?? 0) >= MIN_SIDE;

/** Of a grey or RGB image, or a batch of them. `height` and `width` are axes, and `channels` is a count. */
export function imageLayout(dims: Dims): Layout | undefined {
  if (dims.length !== 3 && dims.length !== 4) return undefined;
  const first = dims.length - 3;
  for (const isChannelsLast of [false, true]) {
    const size = dims[isChannelsLast ? first + 2 : first];
    // Some exporters leave even the channels dynamic.
    const channels = /channel/i.test(`${size}`) ? 3 : size;
    const height = isChannelsLast ? first : first + 1;
    if ((channels === 1 || channels === 3) && isSide(dims[height]) && isSide(dims[height + 1])) {
      return { first, height, width: height + 1, channels, isChannelsLast };
    }
  }
  return undefined;
}
