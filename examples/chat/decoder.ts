import { InferenceSession, Tensor } from 'lowtorch';

/** A prompt is read in parts, since some files give logits for each of its tokens. */
const MAX_TOKENS_A_RUN = 64;

const integers = (values: number[]) => new Tensor('int64', values, [1, values.length]);

/** A language model whose keys and values stay in the engine from one token to the next. */
export class Decoder {
  readonly session: InferenceSession;
  /** Each pair has an input of the cache, and the output that continues it. */
  readonly #pairs: [InferenceSession.ValueMetadata, string][];
  #cache: Record<string, Tensor> = {};
  /** How many tokens the cache holds. */
  length = 0;

  static async load(model: string, options: InferenceSession.SessionOptions = {}): Promise<Decoder> {
    // Products with quantised weights may then round their activations to 8 bits, which is faster.
    const extra = { session: { qdq_matmulnbits_accuracy_level: '4' } };
    return new Decoder(await InferenceSession.create(model, { extra, ...options, preferredOutputLocation: 'engine' }));
  }

  private constructor(session: InferenceSession) {
    this.session = session;
    const outputs = session.outputNames.filter((name) => name !== 'logits');
    const inputs = session.inputMetadata.filter(({ shape }) => shape.length === 4);
    this.#pairs = inputs.map((input, index) => {
      const namesake = input.name.replace('past_key_values', 'present');
      return [input, outputs.includes(namesake) ? namesake : (outputs[index] as string)];
    });
    this.forget();
  }

  forget(): void {
    const empty = ({ type, shape }: InferenceSession.ValueMetadata) => {
      const sizes = shape.slice(1).map((size) => (typeof size === 'number' ? size : 0));
      return new Tensor(type, [], [1, ...sizes]);
    };
    this.#replaceCache(this.#pairs.map(([input]) => [input.name, empty(input)]));
    this.length = 0;
  }

  feedsFor(tokens: number[]): Record<string, Tensor> {
    const feeds: Record<string, Tensor> = {
      input_ids: integers(tokens),
      attention_mask: integers(Array(this.length + tokens.length).fill(1)),
      ...this.#cache,
    };
    if (this.session.inputNames.includes('position_ids')) {
      feeds.position_ids = integers(tokens.map((_, index) => this.length + index));
    }
    return feeds;
  }

  /** Reads at least one more token, and gives the logits of the one that follows. */
  async read(tokens: number[]): Promise<Float32Array> {
    const part = tokens.slice(0, MAX_TOKENS_A_RUN);
    const outputs = await this.session.run(this.feedsFor(part));
    this.#replaceCache(this.#pairs.map(([input, output]) => [input.name, outputs[output] as Tensor]));
    this.length += part.length;

    const logits = outputs.logits as Tensor<'float32'>;
    if (part.length < tokens.length) {
      logits.dispose();
      return this.read(tokens.slice(part.length));
    }
    const all = await logits.getData(true);
    return all.subarray(-(logits.dims.at(-1) as number));
  }

  #replaceCache(entries: [string, Tensor][]): void {
    for (const tensor of Object.values(this.#cache)) tensor.dispose();
    this.#cache = Object.fromEntries(entries);
  }
}

export function likeliest(logits: Float32Array): number {
  let best = 0;
  for (let token = 1; token < logits.length; token++) {
    if ((logits[token] as number) > (logits[best] as number)) best = token;
  }
  return best;
}
