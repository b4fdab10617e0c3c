// Feeds of other sizes than the example's. A file that is right at one size may have baked that size in.

import { LowtorchError } from '../error.ts';
import type { ValueInfo } from '../generated/types.js';
import { isForStorage } from '../storage-types.ts';
import { elementsFrom, Tensor, type Tensors } from '../tensor.ts';
import type { Trial } from './trial.ts';

export type Sizes = Record<string, number>;

/** Many models take only multiples of 8 or 32, and some only sizes up to the example's. */
const CHANGES: ((size: number, step: number) => number)[] = [
  (size, step) => size + step,
  (size, step) => size + 8 * step,
  (size, step) => size + 32 * step,
  (size, step) => size - step,
  (size) => 2 * size,
];

/** The dynamic sizes of the feeds, but for those that the file has fixed. */
function dynamicSizes(model: ValueInfo[], file: ValueInfo[], feeds: Tensors): Sizes {
  const axes = model.flatMap(({ name, dims }, input) =>
    dims.map((size, axis) => ({
      name: size,
      value: feeds[name]?.dims[axis] ?? 1,
      isFixed: typeof file[input]?.dims[axis] === 'number',
    })),
  );
  const fixed = new Set(axes.filter(({ isFixed }) => isFixed).map(({ name }) => name));
  const free = axes.filter(({ name }) => typeof name === 'string' && !fixed.has(name));
  return Object.fromEntries(free.map(({ name, value }) => [name, value]));
}

/** Each size moves by a step of its own, so that sizes which were equal by chance come apart. */
function* candidates(sizes: Sizes): Generator<Sizes> {
  const entries = Object.entries(sizes);
  for (const change of CHANGES) {
    yield Object.fromEntries(entries.map(([name, size], index) => [name, change(size, index + 1)]));
  }
  for (const [name, size] of entries.length > 1 ? entries : []) {
    for (const change of CHANGES) yield { ...sizes, [name]: change(size, 1) };
  }
}

/** Repeats or cuts a tensor along each axis. That keeps its values valid, be they tokens, masks or pixels. */
function resized(source: Tensor, plain: Tensor): Tensor {
  if (source.size === 0 || source.dims.length === 0 || isForStorage(source.type)) {
    return source.dims.join() === plain.dims.join() ? source : plain;
  }
  const data = elementsFrom(plain.data, 0, plain.size) as { [index: number]: unknown };
  for (let index = 0; index < plain.size; index++) {
    let rest = index;
    let from = 0;
    let stride = 1;
    for (let axis = plain.dims.length - 1; axis >= 0; axis--) {
      const size = plain.dims[axis] as number;
      const sourceSize = source.dims[axis] as number;
      from += ((rest % size) % sourceSize) * stride;
      rest = Math.floor(rest / size);
      stride *= sourceSize;
    }
    data[index] = source.data[from];
  }
  return new Tensor(plain.type, data as Tensor.DataType, plain.dims);
}

/** Gives the first other sizes that the model accepts, with its outputs there. `file` has the inputs in its order. */
export async function runAtOtherSizes(model: Trial, file: ValueInfo[], given: Tensors) {
  const own = dynamicSizes(model.inputs, file, given);
  if (Object.keys(own).length === 0) return undefined;
  const all = dynamicSizes(model.inputs, [], given);
  for (const sizes of candidates(own)) {
    if (Object.values(sizes).some((size) => size < 1)) continue;
    try {
      const plain = await model.exampleInputs({ ...all, ...sizes });
      const feeds = { ...given };
      for (const [name, tensor] of Object.entries(plain)) feeds[name] = resized(given[name] ?? tensor, tensor);
      return { sizes, feeds, expected: await model.run(feeds) };
    } catch (error) {
      if (!(error instanceof LowtorchError && ['INVALID_INPUT', 'LIMIT'].includes(error.code))) throw error;
    }
  }
  return undefined;
}
