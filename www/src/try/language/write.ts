import type { InferenceSession } from 'lowtorch';
import { counted } from '../../ui/counts.ts';
import { inBackground } from '../background.ts';
import type { TokenizerFile } from '../inputs/choice.ts';
import type { TokenizerFacts } from '../tasks/language.ts';
import { Decoder } from './decoder.ts';
import type { Plan } from './plan.ts';
import { fitsVocabulary } from './rows.ts';

export interface Order {
  plan: Plan;
  tokenizer: TokenizerFile;
  facts: TokenizerFacts;
  prompt: string;
  temperature: number;
  maxTokens: number;
}

export interface Writing {
  text: string;
  count: number;
  /** Tokens a second, without the time that the prompt took. */
  speed?: number;
  /** Why it is over. */
  ending?: string;
}

export const NOTHING_WRITTEN: Writing = { text: '', count: 0 };

/** Checks the prompt before the model is loaded. */
export async function promptOf({ plan, tokenizer, prompt: text }: Order, signal: AbortSignal): Promise<number[]> {
  const prompt = await inBackground('encodeText', { tokenizer, text }, signal);
  if (prompt.length === 0) throw new Error('Type a prompt for the model to continue.');
  if (prompt.length <= plan.longest) return prompt;
  throw new Error(`The prompt has ${prompt.length} tokens, and the model reads up to ${plan.longest}. Shorten it.`);
}

/** Gives the text so far after each token, and last with its ending. */
export async function* write(session: InferenceSession, order: Order, prompt: number[], signal: AbortSignal) {
  const { plan, tokenizer, facts, temperature, maxTokens } = order;
  const decoder = new Decoder(session, plan, facts.padId);
  const written: number[] = [];
  let writing = NOTHING_WRITTEN;
  let firstAt = 0;

  async function next() {
    const logits = await decoder.logitsAfter([...prompt, ...written], signal);
    if (!fitsVocabulary(logits.data.length, facts.vocabulary)) {
      const sizes = `has ${counted(facts.vocabulary, 'token')}, and the model scores ${logits.data.length}`;
      throw new Error(`${tokenizer.file.name} ${sizes}. Choose the tokenizer.json that comes with the model.`);
    }
    return inBackground('nextToken', { tokenizer, logits, temperature, prompt, written }, signal);
  }

  try {
    let ending: string | undefined;
    while (!ending) {
      const { token, text } = await next();
      if (facts.endIds.includes(token)) break;
      const count = written.push(token);
      if (count === 1) firstAt = performance.now();
      const seconds = (performance.now() - firstAt) / 1000;
      writing = { text, count, speed: count > 1 && seconds > 0 ? (count - 1) / seconds : undefined };
      yield writing;
      if (count >= maxTokens) ending = 'Raise Most tokens for more.';
      if (prompt.length + count > plan.longest) ending = `The model reads no more than ${plan.longest} tokens.`;
    }
    yield { ...writing, ending: ending ?? 'The model ended the text.' };
  } finally {
    decoder.release();
  }
}
