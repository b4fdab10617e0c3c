// Writes a run's feeds as one array of words, which src/wasm/tensor.rs reads. Reading objects from the wasm, a field at
// a time, would be most of a tiny model's run.

import { describe, invalid } from '../error.ts';
import type { Feeds } from './protocol.ts';

/** Where the data of a feed is, unless it is in the inbox of some index. */
const AFTER_THE_NAME = 2 ** 32 - 1;
const APART = 2 ** 32 - 2;
const IN_THE_ENGINE = 2 ** 32 - 3;
const MAX_INLINE_BYTES = 512;
const FIXED_WORDS = 5;
const MAX_SIZE = 2 ** 32 - 1;

const inlineWords = ({ length }: Uint8Array) => (length > MAX_INLINE_BYTES ? 0 : Math.ceil(length / 4));

/**
 * A feed has its dtype's place in `dtypes`, its rank, the length of its name, the length of its data, and where that is.
 * Its sizes follow, then its name with a word for each UTF-16 unit, and then small data. Other data is in the second list.
 * A tensor that is in the engine has its id in the place of the length.
 */
export function feedWords(feeds: Feeds, dtypes: readonly string[]): [Uint32Array, Uint8Array[]] {
  let count = 0;
  for (const [name, { dims, bytes }] of feeds) count += FIXED_WORDS + dims.length + name.length + inlineWords(bytes);
  const words = new Uint32Array(count);
  const apart: Uint8Array[] = [];
  let end = 0;
  for (const [name, { type, dims, bytes, inbox, held }] of feeds) {
    const given = bytes.length > MAX_INLINE_BYTES ? APART : AFTER_THE_NAME;
    const place = held === undefined ? (inbox ?? given) : IN_THE_ENGINE;
    for (const word of [dtypes.indexOf(type), dims.length, name.length, held ?? bytes.length, place])
      words[end++] = word;
    for (const size of dims) {
      if (size > MAX_SIZE) throw invalid(`the input ${describe(name)} has a size of ${size}. Keep sizes under 2^32.`);
      words[end++] = size;
    }
    for (let unit = 0; unit < name.length; unit++) words[end++] = name.charCodeAt(unit);
    if (place === APART) apart.push(bytes);
    else new Uint8Array(words.buffer, 4 * end, bytes.length).set(bytes);
    end += inlineWords(bytes);
  }
  return [words, apart];
}
