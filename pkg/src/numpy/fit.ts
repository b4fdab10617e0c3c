// How a user's array is fitted to an input. The command line and the page share these rules.

import type { TensorType } from '../tensor.ts';

/** What numpy.savez calls the arrays that it gets by position. */
export const POSITIONAL = /^arr_(\d+)$/;

/** The names in a .npz file: first those that were chosen, and then `arr_N` by N, wherever the archive has them. */
export function inSavedOrder(names: readonly string[]): string[] {
  const position = (name: string) => Number(POSITIONAL.exec(name)?.[1] ?? -1);
  return [...names].sort((a, b) => position(a) - position(b));
}

/** The sizes, with leading axes of 1 added or dropped, if they then are those that are wanted. */
export function fittedDims(
  dims: readonly number[],
  wanted: readonly (number | string)[],
): readonly number[] | undefined {
  const extra = dims.length - wanted.length;
  const fitted = extra >= 0 ? dims.slice(extra) : [...Array<number>(-extra).fill(1), ...dims];
  const fits =
    dims.slice(0, Math.max(extra, 0)).every((size) => size === 1) &&
    fitted.every((size, axis) => typeof wanted[axis] === 'string' || wanted[axis] === size);
  // An input whose rank the file does not state has no axes either, so the model is left to judge.
  return fits ? fitted : wanted.length === 0 ? dims : undefined;
}

/** The first value that a cast to `type` lost. Floats may round. Anything else must keep its value. */
export function lostValue(before: Float32Array | Float64Array, after: ArrayLike<number>, type: TensorType) {
  const mayRound = type.includes('float');
  return before.find((value, index) =>
    mayRound ? Number.isFinite(value) && !Number.isFinite(after[index]) : value !== after[index],
  );
}
