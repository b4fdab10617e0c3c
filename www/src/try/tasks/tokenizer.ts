import { Tokenizer } from '@huggingface/tokenizers';
import type { TokenizerFile } from '../inputs/choice.ts';
import { type Json, readJson } from './json.ts';
import { voiceCodec } from './voice.ts';

/** Decoders have no token for padding, and use their last. */
const PAD_TOKENS = ['[PAD]', '<pad>', '<|pad|>', '<|endoftext|>', '</s>'];
const END_TOKENS = ['<|endoftext|>', '<|end_of_text|>', '<|im_end|>', '<|eot_id|>', '<|end|>', '</s>', '<eos>'];
const MASK_TOKENS = ['[MASK]', '<mask>'];

/** Turns text into ids and back. */
export interface Codec {
  padId: number;
  vocabulary: number;
  /** The usual ones, for a model whose files name none. */
  endIds: number[];
  /** Whether its models fill in a gap, as BERT does, and do not go on from the end. */
  fillsGaps: boolean;
  /** What the user should know before typing. */
  hint?: string;
  encode(text: string, withSpecials?: boolean): { ids: number[]; segments?: number[]; warning?: string };
  decode(ids: number[]): string;
  /** One token, so that it can be told from any other. */
  show(id: number): string;
}

function shown(tokenizer: Tokenizer, id: number): string {
  const token = tokenizer.id_to_token(id);
  if (token === undefined) return `Token ${id}`;
  const decoded = tokenizer.decode([id], { clean_up_tokenization_spaces: false });
  // SentencePiece drops the space at the start of a text.
  const text = token.startsWith('▁') && !decoded.startsWith(' ') ? ` ${decoded}` : decoded;
  // Blanks, and parts of a character, would show as nothing.
  if (text === '' || text.includes('\ufffd')) return token;
  const visible = text.trim() === '' ? JSON.stringify(text).slice(1, -1) : text;
  return visible.replaceAll(' ', '␣');
}

function tokenizerCodec(json: Json): Codec {
  const tokenizer = new Tokenizer(json, {});
  const idsOf = (tokens: string[]) => tokens.flatMap((token) => tokenizer.token_to_id(token) ?? []);
  // In a vocabulary of bytes, </s> may be a piece of HTML.
  const added = new Set<string>(json.added_tokens?.map(({ content }: Json) => content));
  return {
    padId: [json.padding?.pad_id, ...idsOf(PAD_TOKENS)].find(Number.isInteger) ?? 0,
    vocabulary: tokenizer.model?.vocab.length ?? 0,
    endIds: idsOf(END_TOKENS.filter((token) => added.has(token))),
    fillsGaps: idsOf(MASK_TOKENS).length > 0,
    encode(text, withSpecials = true) {
      const options = { add_special_tokens: withSpecials, return_token_type_ids: true } as const;
      const { ids, token_type_ids } = tokenizer.encode(text, options);
      if (ids.every(Number.isInteger)) return { ids, segments: token_type_ids };
      throw new Error('The tokenizer has no token for a part of this text. Leave out its unusual characters.');
    },
    decode(ids) {
      // A model may score more tokens than its tokenizer has.
      const known = ids.filter((id) => tokenizer.id_to_token(id) !== undefined);
      return known.length > 0 ? tokenizer.decode(known, { clean_up_tokenization_spaces: false }) : '';
    },
    show: (id) => shown(tokenizer, id),
  };
}

async function parse(file: File): Promise<Codec> {
  const wrong = (why: string) => new Error(`${file.name} ${why}. Choose the tokenizer.json that comes with the model.`);
  const json = await readJson(file, wrong);
  if (!json.phoneme_id_map && typeof json.model?.vocab !== 'object') throw wrong('holds no tokenizer');
  try {
    return json.phoneme_id_map ? voiceCodec(json) : tokenizerCodec(json);
  } catch (error) {
    throw wrong(`is not a tokenizer that can be used here (${(error as Error).message})`);
  }
}

let last: { key: number; codec: Codec } | undefined;

/** The last one is kept, since it is needed again at each key press. */
export async function loadTokenizer({ file, key }: TokenizerFile): Promise<Codec> {
  if (last?.key !== key) last = { key, codec: await parse(file) };
  return last.codec;
}
