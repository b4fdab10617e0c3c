// Runs one ONNX file here and in onnxruntime-web, in a page.

import { type InferenceSession, Tensor } from 'lowtorch';
import * as ort from 'onnxruntime-web';
import { settle } from './settle.ts';

export type Tensors = Record<string, Tensor>;
type Work = () => Promise<unknown>;

/** The least time of a run of each side, in milliseconds. A side that cannot run has none. */
export interface Times {
  ours?: number;
  peer?: number;
}

export interface Budget {
  /** V8 optimises a wasm function only once it is hot, and does so in the background. */
  warmUpMilliseconds: number;
  /** How often each side is timed, unless that takes longer than `timedMilliseconds`. */
  runs: number;
  timedMilliseconds: number;
  threads?: number;
}

/** An isolated page's clock ticks every 5 microseconds, so shorter runs are repeated inside one timing. */
const LEAST_TIMING_MILLISECONDS = 1;
const LEAST_TIMINGS = 2;

async function time(work: Work, repeats: number): Promise<number> {
  const start = performance.now();
  for (let done = 0; done < repeats; done++) await work();
  return (performance.now() - start) / repeats;
}

/** Times the sides in turn. Noise only ever adds time, so each side's least counts. */
async function leastTimes(sides: Work[], budget: Budget): Promise<number[]> {
  const least = sides.map(() => Number.POSITIVE_INFINITY);
  const repeats = sides.map(() => 1);
  async function round(): Promise<number[]> {
    const times = [];
    for (const [side, work] of sides.entries()) {
      await settle(budget.threads ?? 1);
      times.push(await time(work, repeats[side] as number));
    }
    return times;
  }

  const warmUpEnd = performance.now() + budget.warmUpMilliseconds;
  do {
    for (const [side, milliseconds] of (await round()).entries()) {
      repeats[side] = Math.ceil(LEAST_TIMING_MILLISECONDS / Math.max(milliseconds, 0.005));
    }
  } while (performance.now() < warmUpEnd);

  const end = performance.now() + budget.timedMilliseconds;
  for (let done = 0; done < budget.runs && (done < LEAST_TIMINGS || performance.now() < end); done++) {
    for (const [side, milliseconds] of (await round()).entries()) {
      least[side] = Math.min(least[side] as number, milliseconds);
    }
  }
  return least;
}

/** A loaded model, and the outputs of its first run. */
export interface Contender {
  outputs: Tensors;
  run: Work;
  release(): Promise<void>;
}

export async function ourContender(session: InferenceSession, feeds: Tensors): Promise<Contender> {
  return { outputs: await session.run(feeds), run: () => session.run(feeds), release: () => session.release() };
}

/** The first call fixes the number of threads. */
export async function peerContender(
  onnx: Uint8Array,
  feeds: Tensors,
  threads: number,
  options: ort.InferenceSession.SessionOptions = {},
): Promise<Contender> {
  ort.env.wasm.numThreads = threads;
  const session = await ort.InferenceSession.create(onnx, { executionProviders: ['wasm'], ...options });
  const theirFeeds = Object.fromEntries(
    Object.entries(feeds).map(([name, { type, data, dims }]) => [name, new ort.Tensor(type as never, data, dims)]),
  );
  const outputs = Object.entries(await session.run(theirFeeds)).map(([name, { type, data, dims }]) => [
    name,
    new Tensor(type as never, data as never, dims),
  ]);
  const run = () => session.run(theirFeeds);
  return { outputs: Object.fromEntries(outputs), run, release: () => session.release() };
}

/** What some work gave, or else the message of its error. */
export async function attempt<T>(work: () => Promise<T>): Promise<{ value?: T; error?: string }> {
  try {
    return { value: await work() };
  } catch (error) {
    return { error: error instanceof Error ? error.message : String(error) };
  }
}

/** Times whichever sides could be loaded. */
export async function duel(ours: Contender | undefined, peer: Contender | undefined, budget: Budget): Promise<Times> {
  const sides = [ours, peer].filter((side) => side !== undefined);
  if (sides.length === 0) return {};
  const runs = sides.map(({ run }) => run);
  const times = await leastTimes(runs, budget);
  return { ours: ours && times[0], peer: peer && times.at(-1) };
}
