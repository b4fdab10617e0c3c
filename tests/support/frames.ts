// The messages of the operator comparison. tests/conformance/operators/frames.py describes the format.

import type { Tensor, TensorType } from 'lowtorch';
import { fromRaw } from '../../pkg/src/tensor.ts';

export interface PackedArray {
  dtype: TensorType;
  shape: number[];
  blob: number;
}

export interface Frame<Message> {
  message: Message;
  blobs: Uint8Array<ArrayBuffer>[];
}

/** `read` gives the next bytes of the source, in an array of their own, and fewer at its end. */
export function* framesOf<Message>(read: (length: number) => Uint8Array<ArrayBuffer>): Generator<Frame<Message>> {
  const number = (bytes: Uint8Array) => new DataView(bytes.buffer).getUint32(0, true);
  for (let count = read(4); count.length > 0; count = read(4)) {
    const blobs = Array.from({ length: number(count) }, () => read(number(read(4))));
    yield { message: JSON.parse(new TextDecoder().decode(blobs.pop())), blobs };
  }
}

export function bytesOf({ blobs }: Frame<unknown>, { blob }: PackedArray): Uint8Array<ArrayBuffer> {
  return blobs[blob] as Uint8Array<ArrayBuffer>;
}

export function unpack(frame: Frame<unknown>, array: PackedArray): Tensor {
  return fromRaw({ type: array.dtype, dims: array.shape, bytes: bytesOf(frame, array) });
}

/** Feeds go by position. `make` builds the tensor class of the runtime that takes them. */
export function feedsFor<T>(
  names: readonly string[],
  tensors: Tensor[],
  make: new (type: never, data: never, dims: readonly number[]) => T,
): Record<string, T> {
  const feeds = tensors.map(({ type, data, dims }, index) => [
    names[index],
    new make(type as never, data as never, dims),
  ]);
  return Object.fromEntries(feeds);
}
