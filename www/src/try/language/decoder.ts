import type { InferenceSession, Tensor } from 'lowtorch';
import { tensorOf } from '../inputs/feeds.ts';
import { fetched } from '../session.ts';
import { type PlainTensor, partOf } from '../tensors.ts';
import type { Plan } from './plan.ts';
import { lengthFor, type Row, rowTensors, startOf } from './rows.ts';

/** A prompt is read in parts, since some files give logits for each of its tokens. */
const MAX_TOKENS_A_RUN = 64;

/** Runs a language model on a text that grows. A cache stays in the engine from one token to the next. */
export class Decoder {
  readonly #session: InferenceSession;
  readonly #plan: Plan;
  readonly #padId: number;
  #cache: Record<string, Tensor> = {};
  /** How many tokens the cache holds. */
  #past = 0;

  constructor(session: InferenceSession, plan: Plan, padId: number) {
    this.#session = session;
    this.#plan = plan;
    this.#padId = padId;
  }

  /** The logits of the token that follows `text`, which continues the text of the last call. */
  async logitsAfter(text: number[], signal: AbortSignal): Promise<PlainTensor> {
    const { cache, range, scoresLast } = this.#plan;
    const hasCache = cache.length > 0;
    const past = this.#past;
    const ids = hasCache ? text.slice(past, past + Math.min(MAX_TOKENS_A_RUN, range.max)) : text;
    const length = hasCache ? ids.length : lengthFor(ids.length, range);
    const row = { ids, length, padId: this.#padId, padsLeft: scoresLast, past };
    const logits = await this.#run(row, signal);
    if (hasCache) this.#past += ids.length;
    if (past + ids.length < text.length) {
      logits.dispose();
      return this.logitsAfter(text, signal);
    }
    const all = await fetched(logits);
    const hasPositions = all.dims.length > this.#plan.ids.dims.length && all.dims.at(-2) === length;
    return partOf(all, hasPositions ? startOf(row) + ids.length - 1 : 0, all.dims.at(-1) as number);
  }

  release(): void {
    for (const tensor of Object.values(this.#cache)) tensor.dispose();
    this.#cache = {};
  }

  async #run(row: Row, signal: AbortSignal): Promise<Tensor> {
    const { ids, followers, cache, logits } = this.#plan;
    const batch = ids.dims.at(-2);
    const unfilled = followers.filter(({ input }) => !Object.hasOwn(this.#cache, input.name));
    const made = rowTensors(row, typeof batch === 'number' ? batch : 1, ids, unfilled);
    const feeds = { ...Object.fromEntries(made.map(([name, tensor]) => [name, tensorOf(tensor)])), ...this.#cache };
    const outputs = await this.#session.run(feeds, [logits.name, ...cache.map(({ output }) => output)], { signal });
    this.release();
    this.#cache = Object.fromEntries(cache.map(({ input, output }) => [input.name, outputs[output] as Tensor]));
    return outputs[logits.name] as Tensor;
  }
}
