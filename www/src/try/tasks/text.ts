import type { ValueInfo } from 'lowtorch';
import { counted } from '../../ui/counts.ts';
import type { Choice, Prepared, TokenizerFile } from '../inputs/choice.ts';
import type { Range } from '../inputs/ranges.ts';
import type { Follower } from '../inputs/roles.ts';
import { fitsVocabulary, leftPaddingWarning, lengthFor, rowTensors, startOf } from '../language/rows.ts';
import { checkedCount } from '../tensors.ts';
import { repeatNotes } from './numbers.ts';
import { type Codec, loadTokenizer } from './tokenizer.ts';

const SHOWN_TOKENS = 64;
const READS_PADDING =
  'The model scores only the last position, which is now padding. Set Padding to “Before the text”.';

/** Cuts the end of the text, and keeps the special tokens around it. */
function truncated(ids: number[], length: number, codec: Codec, text: string): number[] {
  const bare = codec.encode(text, false).ids;
  const specials = ids.length - bare.length;
  if (length <= specials) throw new Error(`A length of ${length} leaves no room for text. Choose a longer one.`);
  const start = ids.findIndex((_, start) => bare.every((id, index) => ids[start + index] === id));
  return ids.toSpliced(start + length - specials, ids.length - length);
}

interface Request extends Pick<Choice, 'text' | 'padding'> {
  tokenizer: TokenizerFile;
  input: ValueInfo;
  /** Of the last axis. */
  range: Range;
  followers: Follower[];
  /** The last size of each output that has no axis of positions. */
  pooledWidths: number[];
}

export async function textTensors(request: Request): Promise<Prepared> {
  const { tokenizer, text, padding, input, range, followers, pooledWidths } = request;
  const codec = await loadTokenizer(tokenizer);
  const { padId, vocabulary } = codec;
  const hints = codec.hint ? [codec.hint] : [];
  const encoding = codec.encode(text);
  const found = encoding.ids.length;
  if (found === 0 || text === '') return { feeds: [], notes: hints, missing: 'Type some text' };

  const [first, last] = [input.dims.at(-2), input.dims.at(-1)];
  const batch = typeof first === 'number' ? first : 1;
  const free = lengthFor(found, range);
  const length = typeof last === 'number' ? last : free;
  checkedCount([batch, length]);
  const ids = found > length ? truncated(encoding.ids, length, codec, text) : encoding.ids;
  const keepsOne = followers.some(({ role }) => role === 'kept');
  const scoresLast = keepsOne || pooledWidths.some((width) => fitsVocabulary(width, vocabulary));
  const padsLeft = padding === 'auto' ? scoresLast : padding === 'left';
  const row = { ids, segments: encoding.segments, length, padId, padsLeft, past: 0 };

  const isPadded = found < length;
  const how = found > length ? 'truncated' : padsLeft ? 'padded on the left' : 'padded';
  const isUnmasked = isPadded && !scoresLast && !followers.some(({ role }) => role === 'mask' || role === 'length');
  const notes = [
    `${counted(found, 'token')}${found === length ? '' : `, ${how} to ${length}`}.`,
    ...(isUnmasked ? ['The model has no mask, so it reads the padding too.'] : []),
    ...repeatNotes(batch),
    ...hints,
  ];
  const aboutPadding = padsLeft ? leftPaddingWarning(followers) : READS_PADDING;
  const shown = ids.slice(0, SHOWN_TOKENS).map(codec.show);
  return {
    feeds: rowTensors(row, batch, input, followers),
    notes,
    warning: isPadded && scoresLast ? aboutPadding : encoding.warning,
    tokens: { tokenizer, vocabulary, start: startOf(row), count: ids.length, length, shown },
  };
}
