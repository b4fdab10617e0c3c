// Tells whether a model can write or embed a text, and how it has to be driven.

import type { ModelInfo, ValueInfo } from 'lowtorch';
import type { Setup } from '../inputs/prepare.ts';
import { type Range, rangeAt } from '../inputs/ranges.ts';
import { type Follower, mayHoldIds } from '../inputs/roles.ts';
import { isFloat } from '../tensors.ts';
import { type CachePair, cacheOf } from './cache.ts';
import { fitsVocabulary } from './rows.ts';

/** No classifier of texts has this many classes, and few embeddings are this wide. */
const LEAST_VOCABULARY = 10_000;
const LEAST_WIDTH = 4;

export interface Plan {
  ids: ValueInfo;
  /** How many tokens one run takes. */
  range: Range;
  followers: Follower[];
  cache: CachePair[];
  logits: ValueInfo;
  /** Whether only the last position gets logits. */
  scoresLast: boolean;
  /** The most tokens that it can have read. */
  longest: number;
}

/** The setup of the token ids, if every other input follows from them. */
export function textOnly(setups: Setup[]): Setup | undefined {
  const ids = setups.find(({ input, role }) => mayHoldIds(input) && !role);
  return ids?.followers.length === setups.length - 1 ? ids : undefined;
}

/** Without a `vocabulary`, it goes by the shapes alone. */
export function planOf(
  info: ModelInfo,
  { input: ids, ranges, followers }: Setup,
  vocabulary?: number,
): Plan | undefined {
  const cache = cacheOf(info);
  const others = info.outputs.filter(({ name, type }) => isFloat(type) && !cache.some(({ output }) => output === name));
  const widthOf = ({ dims }: ValueInfo) => Number(dims.at(-1));
  const isVocabulary = (width: number) => width >= LEAST_VOCABULARY || fitsVocabulary(width, vocabulary ?? Number.NaN);
  const logits =
    others.find((output) => isVocabulary(widthOf(output))) ??
    others.find((output) => /logits/i.test(output.name) && (cache.length > 0 || Number.isNaN(widthOf(output))));
  const range = ranges.at(-1) as Range;
  const isFixed = range.min === range.max;
  // A cache would take in the padding, and one token without a cache has no context.
  if (!logits || (isFixed && cache.length > 0 !== (range.max === 1))) return undefined;

  const limitOf = (size: number | string) =>
    typeof size === 'string' ? rangeAt(size, info.dynamicSizes).max : Infinity;
  const masks = followers.filter(({ role }) => role === 'mask').map(({ input }) => input.dims.at(-1) ?? '');
  if (cache.length > 0 && masks.some((size) => typeof size === 'number')) return undefined;
  const pasts = cache.map(({ input }) => Math.min(...input.dims.slice(2).map(limitOf)) + 1);
  const longest = cache.length > 0 ? Math.min(...masks.map(limitOf), ...pasts) : range.max;
  const keepsOne = followers.some(({ role }) => role === 'kept');
  const scoresLast = keepsOne || logits.dims.length <= ids.dims.length || logits.dims.at(-2) === 1;
  return { ids, range, followers, cache, logits, scoresLast, longest };
}

/** The outputs that may be a text's embedding, the likeliest first. */
export function embeddingsOf({ outputs }: ModelInfo): ValueInfo[] {
  const mayEmbed = ({ type, dims }: ValueInfo) =>
    isFloat(type) && dims.length >= 1 && dims.length <= 3 && Number(dims.at(-1)) >= LEAST_WIDTH;
  // BERT's pooler is trained for another task, so the mean of its tokens compares better.
  const rankOf = ({ name, dims }: ValueInfo) => (dims.length < 3 ? (/pooler/i.test(name) ? 2 : 0) : 1);
  return outputs.filter(mayEmbed).sort((a, b) => rankOf(a) - rankOf(b));
}
