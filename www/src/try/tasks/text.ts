import type { Tokenizer } from '@huggingface/tokenizers';
import { cast, type ValueInfo } from 'lowtorch';
import { countOf } from '../../ui/counts.ts';
import { type Prepared, roleOf, type TokenizerFile } from '../inputs/choice.ts';
import { checkedCount } from '../tensors.ts';
import { repeatNotes } from './numbers.ts';
import { loadTokenizer, textOfToken } from './tokenizer.ts';

const SHOWN_TOKENS = 64;

/** Cuts the end of the text, and keeps the special tokens around it. */
function truncated(ids: number[], length: number, tokenizer: Tokenizer, text: string): number[] {
  const bare = tokenizer.encode(text, { add_special_tokens: false }).ids;
  const specials = ids.length - bare.length;
  if (length <= specials) throw new Error(`A length of ${length} leaves no room for text. Choose a longer one.`);
  const start = ids.findIndex((_, start) => bare.every((id, index) => ids[start + index] === id));
  return ids.toSpliced(start + length - specials, ids.length - length);
}

interface Request {
  tokenizer: TokenizerFile;
  text: string;
  input: ValueInfo;
  longest: number;
  /** Its mask, token types and positions. */
  companions: ValueInfo[];
}

export async function textTensors({ tokenizer: file, text, input, longest, companions }: Request): Promise<Prepared> {
  const { tokenizer, padId, vocabulary } = await loadTokenizer(file);
  const encoding = tokenizer.encode(text, { return_token_type_ids: true });
  const found = encoding.ids.length;
  if (found === 0 || text === '') return { feeds: [], notes: [], missing: 'Type some text' };
  if (!encoding.ids.every(Number.isInteger)) throw new Error('The tokenizer has no token for a part of this text.');
  const dims = input.dims.map((size, axis) =>
    typeof size === 'number' ? size : axis === input.dims.length - 1 ? Math.min(found, longest) : 1,
  );
  const length = dims.at(-1) as number;
  const ids = found > length ? truncated(encoding.ids, length, tokenizer, text) : encoding.ids;

  const VALUES = {
    ids: (position: number) => ids[position] ?? padId,
    mask: (position: number) => Number(position < ids.length),
    segment: (position: number) => encoding.token_type_ids?.[position] ?? 0,
    position: (position: number) => position,
  };
  const feeds: Prepared['feeds'] = [input, ...companions].map((each) => {
    const valueAt = VALUES[roleOf(each) ?? 'ids'];
    const data = new Float64Array(checkedCount(dims)).map((_, index) => valueAt(index % length));
    return [each.name, cast({ type: 'float64', data, dims }, each.type)];
  });
  const fitted = found === length ? '' : `, ${found > length ? 'truncated' : 'padded'} to ${length}`;
  const isUnmasked = found < length && !companions.some((each) => roleOf(each) === 'mask');
  const notes = [
    `${found} ${found === 1 ? 'token' : 'tokens'}${fitted}.`,
    ...(isUnmasked ? ['The model has no mask, so it reads the padding too.'] : []),
    ...repeatNotes(countOf(dims.slice(0, -1))),
  ];
  const shown = ids.slice(0, SHOWN_TOKENS).map((id) => textOfToken(tokenizer, id));
  return { feeds, notes, tokens: { tokenizer: file, vocabulary, count: ids.length, length, shown } };
}
