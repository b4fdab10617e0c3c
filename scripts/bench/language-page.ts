import { Decoder, likeliest } from '../../examples/chat/decoder.ts';
import { median } from '../../tests/support/median.ts';

/** Tokens a second, and the text or the tokens that were written. */
export interface Round {
  reading: number;
  writing: number;
  written: string | number[];
}

const TIMED_TOKENS = 48;

let decoder: Decoder;

export async function load(model: string, threads: number): Promise<void> {
  decoder = await Decoder.load(model, { threads });
}

/** Goes on from `token`, and gives the tokens and the time of each in milliseconds. */
async function write(token: number, count: number): Promise<[number[], number[]]> {
  const tokens = [token];
  const times = [];
  while (times.length < count) {
    const start = performance.now();
    tokens.push(likeliest(await decoder.read(tokens.slice(-1))));
    times.push(performance.now() - start);
  }
  return [tokens, times];
}

export async function round(prompt: number[], count: number): Promise<Round> {
  decoder.forget();
  const start = performance.now();
  const first = likeliest(await decoder.read(prompt));
  const middle = performance.now();
  const [written] = await write(first, count);
  return {
    reading: (1000 * prompt.length) / (middle - start),
    writing: (1000 * count) / (performance.now() - middle),
    written,
  };
}

/** Repeats the prompt until just before a position, and gives the median milliseconds of the tokens that lead up to it. */
export async function tokenAt(prompt: number[], position: number): Promise<number> {
  const length = position - TIMED_TOKENS - decoder.length;
  const filler = Array.from({ length }, (_, index) => prompt[index % prompt.length] as number);
  const [, times] = await write(likeliest(await decoder.read(filler)), TIMED_TOKENS);
  return median(times);
}

/** The milliseconds that attention takes of the next token. */
export async function attentionTime(): Promise<number> {
  const times = [];
  for (let run = 0; run < 5; run++) {
    const { steps } = await decoder.session.profile(decoder.feedsFor([1]));
    times.push(steps.reduce((sum, step) => sum + (step.kernel === 'attention' ? step.milliseconds : 0), 0));
  }
  return median(times);
}

/** What the benchmark uses of wllama. */
interface Wllama {
  setCompat(compat: null): void;
  loadModel(files: Blob[], options: object): Promise<void>;
  createCompletion(options: object): Promise<{
    choices: { text: string }[];
    timings: { prompt_per_second: number; predicted_per_second: number };
  }>;
}

let wllama: Wllama;

export async function loadWllama(folder: string, model: string, threads: number): Promise<void> {
  const { Wllama } = await import(`${folder}/index.js`);
  wllama = new Wllama({ default: `${folder}/wasm/wllama.wasm` }, { suppressNativeLog: true });
  // Its build for older browsers would come from another host.
  wllama.setCompat(null);
  await wllama.loadModel([await (await fetch(model)).blob()], { n_threads: threads, n_gpu_layers: 0, n_ctx: 512 });
}

/** The rates are llama.cpp's own, and so leave out its trips to its worker. */
export async function wllamaRound(prompt: string, count: number): Promise<Round> {
  const options = { prompt, max_tokens: count, temperature: 0, cache_prompt: false };
  const { choices, timings } = await wllama.createCompletion(options);
  return { reading: timings.prompt_per_second, writing: timings.predicted_per_second, written: choices[0]?.text ?? '' };
}
