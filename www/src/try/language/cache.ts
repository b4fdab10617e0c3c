// Finds a decoder's cache among its inputs and outputs.

import type { ValueInfo } from 'lowtorch';
import { mayHoldIds } from '../inputs/roles.ts';
import { isFloat } from '../tensors.ts';

export interface CachePair {
  input: ValueInfo;
  /** The output that continues it. */
  output: string;
}

const TENSES = /past_key_values?|past|present|new|next|updated|out(put)?|in(put)?/gi;

/** Such an input comes from another model, and must not start empty, even if an output has its shape. */
const FOREIGN = /encoder|embed|image|pixel|audio|feature/i;

/** What past_key_values.0.key and present.0.key, or key_0 and new_key_0, have in common. */
const stemOf = ({ name }: ValueInfo) =>
  name
    .replace(TENSES, '')
    .replace(/[\W_]+/g, ' ')
    .trim();

const batchAxisOf = ({ dims }: ValueInfo) =>
  Math.max(
    dims.findIndex((size) => /batch/i.test(`${size}`)),
    0,
  );

const grows = (input: ValueInfo) =>
  input.dims.some((size, axis) => typeof size === 'string' && axis !== batchAxisOf(input));

function mayContinue(input: ValueInfo, output: ValueInfo): boolean {
  const agrees = (size: number | string, axis: number) =>
    typeof size === 'string' || typeof input.dims[axis] === 'string' || size === input.dims[axis];
  const hasNoStatedShape = output.dims.length === 0;
  const hasShape = output.dims.length === input.dims.length && output.dims.every(agrees);
  return output.type === input.type && (hasShape || hasNoStatedShape);
}

/** By their names, or else by their order. It is empty unless every input of floats with three axes or more is a part. */
export function cacheOf({ inputs, outputs }: Record<'inputs' | 'outputs', ValueInfo[]>): CachePair[] {
  const parts = inputs.filter(({ type, dims }) => isFloat(type) && dims.length >= 3);
  const hasKeys = parts.some((part) => part.dims.length >= 4 && grows(part));
  if (!inputs.some(mayHoldIds) || !hasKeys || parts.some(({ name }) => FOREIGN.test(name))) return [];
  const stems = new Map(outputs.map((output) => [stemOf(output), output]));
  const byName = parts.map((input) => stems.get(stemOf(input)));
  const areNamed = byName.every(Boolean) && new Set(byName).size === parts.length;
  // The logits come first, and the cache after them.
  const found = areNamed ? byName : outputs.length === parts.length + 1 ? outputs.slice(1) : [];
  const pairs = parts.flatMap((input, index) => {
    const output = found[index];
    return output && mayContinue(input, output) ? [{ input, output: output.name }] : [];
  });
  return pairs.length === parts.length ? pairs : [];
}

/** Of a part of the cache, before the first token. */
export const emptyDims = (input: ValueInfo, batch: number) =>
  input.dims.map((size, axis) => (typeof size === 'number' ? size : axis === batchAxisOf(input) ? batch : 0));
