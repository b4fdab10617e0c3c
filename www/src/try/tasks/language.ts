// The steps of writing and comparing texts that need the tokenizer, or read many numbers.

import { softmax } from '../../ui/softmax.ts';
import type { TokenizerFile } from '../inputs/choice.ts';
import { type PlainTensor, partOf } from '../tensors.ts';
import { largestAt, numbersOf } from './numbers.ts';
import { loadTokenizer } from './tokenizer.ts';

export async function describeTokenizer(tokenizer: TokenizerFile) {
  const { padId, vocabulary, endIds, fillsGaps } = await loadTokenizer(tokenizer);
  return { padId, vocabulary, endIds, fillsGaps };
}
export type TokenizerFacts = Awaited<ReturnType<typeof describeTokenizer>>;

export async function encodeText({ tokenizer, text }: { tokenizer: TokenizerFile; text: string }) {
  return (await loadTokenizer(tokenizer)).encode(text).ids;
}

function sample(logits: Float32Array | Float64Array, temperature: number): number {
  if (temperature === 0) return largestAt(logits);
  const probabilities = softmax(Float64Array.from(logits, (logit) => logit / temperature));
  let left = Math.random();
  const drawn = probabilities.findIndex((probability) => {
    left -= probability;
    return left < 0;
  });
  // Rounding may leave a little over.
  return drawn >= 0 ? drawn : largestAt(logits);
}

interface Step {
  tokenizer: TokenizerFile;
  logits: PlainTensor;
  temperature: number;
  prompt: number[];
  written: number[];
}

/** Picks a token, and gives all that is written with it. That is decoded after the prompt, which decides its first space. */
export async function nextToken({ tokenizer, logits, temperature, prompt, written }: Step) {
  const values = numbersOf(logits);
  if (values.some((value) => Number.isNaN(value) || value === Infinity)) {
    throw new Error('The scores of the next token hold NaN or infinity. Run the model, and look at them under Values.');
  }
  const token = sample(values, temperature);
  const { decode } = await loadTokenizer(tokenizer);
  const all = decode([...prompt, ...written, token]);
  // The next token may complete a character.
  return { token, text: all.slice(decode(prompt).length).replace(/\ufffd+$/, '') };
}

export type Pooling = 'mean' | 'first' | 'last';

export interface Embedded {
  tensor: PlainTensor;
  /** Where the text lies among the positions. */
  start: number;
  count: number;
  length: number;
}

function pooled({ tensor, start, count, length }: Embedded, pooling: Pooling): Float64Array {
  const width = tensor.dims.at(-1) as number;
  const rowAt = (position: number) => numbersOf(partOf(tensor, position, width));
  if (tensor.dims.length < 3 || tensor.dims.at(-2) === 1) return Float64Array.from(rowAt(0));
  if (tensor.dims.at(-2) !== length) throw new Error('This output has no row for each token. Choose another output.');
  const sum = new Float64Array(width);
  const from = pooling === 'last' ? start + count - 1 : start;
  const to = pooling === 'first' ? start + 1 : start + count;
  for (let position = from; position < to; position++) {
    for (const [index, value] of rowAt(position).entries()) sum[index] = (sum[index] as number) + value;
  }
  return sum;
}

export function cosineOf({ first, second, pooling }: { first: Embedded; second: Embedded; pooling: Pooling }): number {
  const dot = (a: Float64Array, b: Float64Array) => a.reduce((sum, value, at) => sum + value * (b[at] as number), 0);
  const a = pooled(first, pooling);
  const b = pooled(second, pooling);
  const cosine = dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
  if (Number.isFinite(cosine)) return cosine;
  throw new Error('An embedding is all zeros or holds NaN, so it has no direction. Choose another output.');
}
