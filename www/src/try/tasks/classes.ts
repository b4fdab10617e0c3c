import { softmax } from '../../ui/softmax.ts';
import type { TokenizerFile } from '../inputs/choice.ts';
import type { PlainTensor } from '../tensors.ts';
import { addUpToOne, areShares, numbersOf, sigmoid } from './numbers.ts';
import { loadTokenizer } from './tokenizer.ts';

const TOP = 5;

export type Activation = 'softmax' | 'sigmoid' | 'none';

const ACTIVATIONS: Record<Activation, (values: Float64Array) => Float64Array> = {
  softmax,
  sigmoid: (values) => values.map(sigmoid),
  none: (values) => values,
};

interface Request {
  scores: PlainTensor;
  tokenizer?: TokenizerFile;
  /** The user's. */
  chosen?: Activation;
  /** For scores that are no probabilities yet. */
  usual: Activation;
  /** Whether the output's name says that they are none, even if they all lie between 0 and 1. */
  areLogits: boolean;
}

export async function topClasses({ scores, tokenizer, chosen, usual, areLogits }: Request) {
  const values = Float64Array.from(numbersOf(scores));
  const areProbabilities = areLogits ? addUpToOne(values) : areShares(values);
  const activation = chosen ?? (areProbabilities ? 'none' : usual);
  const results = ACTIVATIONS[activation](values);
  if (results.some(Number.isNaN)) throw new Error('The scores hold NaN or infinity. Look at them under Values.');
  const top: { index: number; score: number }[] = [];
  // By the values themselves, since a sigmoid makes all large ones alike.
  values.forEach((score, index) => {
    if (top.length === TOP && score <= (top[TOP - 1]?.score as number)) return;
    top.push({ index, score });
    top.sort((a, b) => b.score - a.score).splice(TOP);
  });
  const codec = tokenizer && (await loadTokenizer(tokenizer));
  const classes = top.map(({ index }) => ({ index, score: results[index] as number, token: codec?.show(index) }));
  return { classes, activation, areShares: activation !== 'none' || areShares(values) };
}
