import { cast, type InferenceSession, type Profile, type Tensor } from 'lowtorch';
import type { Controls } from '../ui/work.ts';
import { type Context, completeFeeds, gatherFiles } from './inputs/feeds.ts';
import type { Setup } from './inputs/prepare.ts';
import { fetched, type LazySession } from './session.ts';

export interface Run {
  outputs: [string, Tensor][];
  context: Context;
  notes: string[];
  milliseconds: number;
  threads: number;
  isFirst: boolean;
}

/** The mean of several runs. */
export interface MeanProfile extends Profile {
  runs: number;
}

/** A browser's clock may tick only once a millisecond, so short runs are repeated until they add up to this. */
const ENOUGH_MS = 50;
const PATIENCE_MS = 1000;

/** The views read an element at a time, which the types that pack or encode theirs in bytes do not allow. */
function readable(tensor: Tensor): Tensor {
  if (/^float[48]e/.test(tensor.type)) return cast(tensor, 'float32');
  return /^u?int[24]$/.test(tensor.type) ? cast(tensor, 'int8') : tensor;
}

type Ready = Awaited<ReturnType<typeof completeFeeds>> & { session: InferenceSession; context: Context };

async function withFeeds<T>(
  lazy: LazySession,
  setups: Setup[],
  controls: Controls,
  work: (ready: Ready) => Promise<T>,
) {
  // Before the model is loaded, so that a missing file is reported at once.
  const { tensors, ...context } = await gatherFiles(setups, controls.signal);
  return lazy.use(controls, async (session) =>
    work({ session, context, ...(await completeFeeds(session, setups, tensors, controls.signal)) }),
  );
}

export function runModel(lazy: LazySession, setups: Setup[], controls: Controls): Promise<Run> {
  return withFeeds(lazy, setups, controls, async ({ session, feeds, context, notes }) => {
    const begin = performance.now();
    const results = await session.run(feeds, { signal: controls.signal });
    const milliseconds = performance.now() - begin;
    const outputs: Run['outputs'] = [];
    for (const name of session.outputNames) outputs.push([name, readable(await fetched(results[name] as Tensor))]);
    const isFirst = !lazy.hasRun;
    lazy.hasRun = true;
    return { outputs, context, notes, milliseconds, threads: session.threads, isFirst };
  });
}

function meanOf(profiles: Profile[]): MeanProfile {
  const runs = profiles.length;
  const steps = profiles.flatMap((profile) => profile.steps);
  const count = profiles[0]?.steps.length ?? 0;
  // A model that branches may take other steps each time, and those are then listed one by one.
  const isSame = profiles.every((profile) => profile.steps.length === count);
  const means = steps.slice(0, isSame ? count : undefined).map((step) => ({ ...step, milliseconds: 0, flops: 0 }));
  for (const [index, step] of steps.entries()) {
    const mean = means[index % means.length] as (typeof means)[0];
    mean.milliseconds += step.milliseconds / runs;
    mean.flops += step.flops / runs;
  }
  const total = (key: 'milliseconds' | 'flops') => means.reduce((sum, step) => sum + step[key], 0);
  const [milliseconds, flops] = [total('milliseconds'), total('flops')];
  return { steps: means, milliseconds, flops, gflops: milliseconds > 0 ? flops / milliseconds / 1e6 : 0, runs };
}

export function profileModel(lazy: LazySession, setups: Setup[], controls: Controls): Promise<MeanProfile> {
  return withFeeds(lazy, setups, controls, async ({ session, feeds }) => {
    const profiles: Profile[] = [];
    const begin = performance.now();
    let measured = 0;
    while (measured < ENOUGH_MS && (profiles.length === 0 || performance.now() - begin < PATIENCE_MS)) {
      const profile = await session.profile(feeds, { signal: controls.signal });
      profiles.push(profile);
      measured += profile.milliseconds;
    }
    lazy.hasRun = true;
    return meanOf(profiles);
  });
}
