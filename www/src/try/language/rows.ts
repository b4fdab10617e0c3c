// The tensors for one row of tokens: its ids, and all that follows from them.

import { cast, type ValueInfo } from 'lowtorch';
import { type Range, within } from '../inputs/ranges.ts';
import type { Follower, Role } from '../inputs/roles.ts';
import { checkedCount, type PlainTensor } from '../tensors.ts';
import { emptyDims } from './cache.ts';

export interface Row {
  ids: number[];
  segments?: number[];
  /** With the padding. */
  length: number;
  padId: number;
  padsLeft: boolean;
  /** How many earlier tokens the cache holds. */
  past: number;
}

/** An export states this as the least of any dynamic size, although one token runs too. */
const USUAL_MIN = 2;

/** What `count` tokens are padded or cut to. */
export function lengthFor(count: number, range: Range): number {
  const isFree = range.min <= USUAL_MIN && range.min < range.max && range.step === 1;
  return isFree ? Math.min(count, range.max) : within(count, range);
}

export const startOf = ({ ids, length, padsLeft }: Row) => (padsLeft ? length - ids.length : 0);

function valuesFor(role: Role | 'ids', row: Row): number[] {
  const { ids, segments, length, padId, past } = row;
  const places = Array.from({ length }, (_, position) => position - startOf(row));
  switch (role) {
    case 'ids':
      return places.map((place) => ids[place] ?? padId);
    case 'mask':
      return [...Array<number>(past).fill(1), ...places.map((place) => Number(place in ids))];
    case 'segment':
      return places.map((place) => segments?.[place] ?? 0);
    case 'position':
      return places.map((place) => past + Math.max(place, 0));
    case 'length':
      return [ids.length];
    case 'branch':
      return [Number(past > 0)];
    case 'kept':
      return [1];
    case 'cache':
      return [0];
  }
}

/** `batch` is the size of the axis before the tokens, along which the row is repeated. */
export function rowTensors(row: Row, batch: number, ids: ValueInfo, followers: Follower[]): [string, PlainTensor][] {
  return [{ input: ids, role: 'ids' as const }, ...followers].map(({ input, role }) => {
    const values = valuesFor(role, row);
    function dimsOf(): number[] {
      if (role === 'cache') return emptyDims(input, batch);
      if (role === 'branch' || role === 'kept') return input.dims.map(() => 1);
      if (role === 'length') return input.dims.map((_, axis) => (axis === 0 ? batch : 1));
      return input.dims.length === 1 ? [values.length] : [batch, values.length];
    }
    const dims = dimsOf();
    const data = new Float64Array(checkedCount(dims)).map((_, index) => values[index % values.length] as number);
    return [input.name, cast({ type: 'float64', data, dims }, input.type)];
  });
}

/** Why padding before the text may change what a decoder makes of it. */
export function leftPaddingWarning(followers: Follower[]): string | undefined {
  const has = (wanted: Role) => followers.some(({ role }) => role === wanted);
  if (!has('mask')) return 'The model has no mask, so it reads the padding before the text, which changes its result.';
  if (has('position')) return undefined;
  return 'The model takes no positions, so the padding shifts the text. That changes the result of models such as GPT-2.';
}

/** Models round the size of their vocabulary up, and some leave out a few added tokens. */
export const fitsVocabulary = (count: number, vocabulary: number) =>
  count >= vocabulary * 0.99 && count <= vocabulary * 1.05;
