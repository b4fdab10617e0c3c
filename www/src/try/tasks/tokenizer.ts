import { Tokenizer } from '@huggingface/tokenizers';
import type { TokenizerFile } from '../inputs/choice.ts';

const MAX_BYTES = 2 ** 28;
/** Decoders have no token for padding, and use their last. */
const PAD_TOKENS = ['[PAD]', '<pad>', '<|pad|>', '<|endoftext|>', '</s>'];

interface Loaded {
  tokenizer: Tokenizer;
  padId: number;
  vocabulary: number;
}

let last: (Loaded & { key: number }) | undefined;

/** `text()` drops a byte order mark. */
async function parse(file: File): Promise<Loaded> {
  const wrong = (why: string) => new Error(`${file.name} ${why}. Choose the tokenizer.json that comes with the model.`);
  if (file.size > MAX_BYTES) throw wrong('is too large for a tokenizer');
  const json = await file
    .text()
    .then(JSON.parse)
    .catch(() => Promise.reject(wrong('is not JSON in UTF-8')));
  if (typeof json?.model?.vocab !== 'object') throw wrong('holds no tokenizer');
  try {
    const tokenizer = new Tokenizer(json, {});
    const padIds = [json.padding?.pad_id, ...PAD_TOKENS.map((token) => tokenizer.token_to_id(token))];
    return { tokenizer, padId: padIds.find(Number.isInteger) ?? 0, vocabulary: tokenizer.model?.vocab.length ?? 0 };
  } catch (error) {
    throw wrong(`is not a tokenizer that can be used here (${(error as Error).message})`);
  }
}

/** The last one is kept, since it is needed again at each key press. */
export async function loadTokenizer({ file, key }: TokenizerFile): Promise<Loaded> {
  if (last?.key !== key) last = { ...(await parse(file)), key };
  return last;
}

export function textOfToken(tokenizer: Tokenizer, id: number): string {
  const token = tokenizer.id_to_token(id);
  if (token === undefined) return `Token ${id}`;
  const text = tokenizer.decode([id], { clean_up_tokenization_spaces: false });
  // Blanks, and parts of a character, would show as nothing.
  if (text === '' || text.includes('\ufffd')) return token;
  return text.trim() === '' ? JSON.stringify(text) : text;
}
