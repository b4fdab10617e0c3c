// The phonemes of a Piper voice, from the JSON file beside it.

import type { Json } from './json.ts';
import type { Codec } from './tokenizer.ts';

const [START, GAP, END] = ['^', '_', '$'];
const HINT = 'This voice reads phonemes and not spelling. Type them as eSpeak writes them, such as həlˈoʊ wˈɜːld.';

export function voiceCodec({ phoneme_id_map, phoneme_type }: Json): Codec {
  const map = new Map<string, number[]>(Object.entries(phoneme_id_map));
  const phonemes = new Map(Array.from(map, ([phoneme, [id]]) => [id, phoneme]));
  const idsOf = (phoneme: string) => map.get(phoneme) ?? [];
  const readsSpelling = phoneme_type === 'text';
  return {
    padId: idsOf(GAP)[0] ?? 0,
    vocabulary: map.size,
    endIds: idsOf(END),
    fillsGaps: false,
    hint: readsSpelling ? undefined : HINT,
    encode(text, withSpecials = true) {
      const letters = [...(readsSpelling ? text.toLowerCase() : text).normalize('NFD').replace(/\s+/g, ' ')];
      const spoken = letters.filter((letter) => map.has(letter)).flatMap((letter) => [letter, GAP]);
      const unknown = [...new Set(letters.filter((letter) => !map.has(letter)))];
      return {
        ids: (withSpecials ? [START, GAP, ...spoken, END] : spoken).flatMap(idsOf),
        warning: unknown.length > 0 ? `Left out, since the voice lacks them: ${unknown.join(' ')}` : undefined,
      };
    },
    decode: (ids) => ids.map((id) => phonemes.get(id)).join(''),
    show: (id) => phonemes.get(id)?.replace(' ', '␣') ?? `Token ${id}`,
  };
}
