// Greedy decoding of a CTC model: the best class of each frame, without repeats and blanks.

import type { PlainTensor } from '../tensors.ts';
import { largestAt, numbersOf } from './numbers.ts';

const BLANKS = [/^<(ctc_)?(blank|blk|eps|epsilon)>$/i, /^(<pad>|\[pad\])$/i];
const MARKERS = /^(<\/?s>|<pad>|\[pad\]|<sos\/eos>)$/i;

export function namedBlank(names: string[]): number | undefined {
  return BLANKS.map((blank) => names.findIndex((name) => blank.test(name))).find((index) => index >= 0);
}

/** PaddleOCR's lists lack a first blank and a last space, and NeMo's lack a last blank. */
function completed(names: string[], count: number): { names: string[]; blank: number } {
  const blank = namedBlank(names);
  if (blank !== undefined) return { names, blank };
  if (count === names.length + 2) return { names: ['', ...names, ' '], blank: 0 };
  return count === names.length + 1 ? { names: [...names, ''], blank: names.length } : { names, blank: 0 };
}

interface Request {
  /** A row of `count` scores for each frame. */
  scores: PlainTensor;
  count: number;
  names: string[];
  blank?: number;
}

export function transcribe({ scores, count, ...given }: Request) {
  const values = numbersOf(scores);
  if (values.some(Number.isNaN)) throw new Error('The scores hold NaN. Look at them under Values.');
  const { names, blank: usualBlank } = completed(given.names, count);
  const blank = given.blank ?? usualBlank;
  const frames = Array.from({ length: values.length / count }, (_, frame) =>
    largestAt(values.subarray(frame * count, (frame + 1) * count)),
  );
  const tokens = frames
    .filter((index, frame) => index !== frames[frame - 1] && index !== blank)
    .map((index) => names[index] ?? '\ufffd')
    .filter((token) => !MARKERS.test(token));
  const hasSpace = names.some((name) => name === ' ' || name.startsWith('▁'));
  const text = tokens.join('').replace(hasSpace ? /▁|<space>/g : /\||<space>/g, ' ');
  // Transformers may add two tokens that vocab.json lacks.
  const fits = names.length <= count && names.length >= count - 2;
  return { text: text.trim(), frames: frames.length, usualBlank, fits };
}
