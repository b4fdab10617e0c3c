// The part of the suite that runs in Node and in a page alike. A source is a path or a URL.

import { convert, InferenceSession, inspect, Tensor } from 'lowtorch';

export type Work =
  | { kind: 'create' | 'convert' | 'int8' | 'inspect' | 'example'; source: string }
  | { kind: 'square'; source: string; size: number };

const PAUSE_MILLISECONDS = 5;

async function prepared(work: Work, threads: number): Promise<[start: () => Promise<unknown>, InferenceSession?]> {
  const { source } = work;
  const create = () => InferenceSession.create(source, { threads });
  if (work.kind === 'create') return [async () => (await create()).release()];
  if (work.kind === 'convert') return [() => convert(source)];
  if (work.kind === 'int8') return [() => convert(source, { weights: 'int8' })];
  if (work.kind === 'inspect') return [() => inspect(source)];
  const session = await create();
  const square = (size: number) => Float32Array.from({ length: size * size }, (_, index) => Math.sin(index));
  const feeds =
    work.kind === 'square'
      ? { x: new Tensor('float32', square(work.size), [work.size, work.size]) }
      : await session.exampleInputs();
  return [() => session.run(feeds), session];
}

/** How long the work took, and the longest that a tiny run took meanwhile, in milliseconds. */
export async function longestWait(tinySource: string, work: Work, threads: number): Promise<[number, number]> {
  const tiny = await InferenceSession.create(tinySource, { threads });
  const feeds = await tiny.exampleInputs();
  await tiny.run(feeds);
  const [start, session] = await prepared(work, threads);
  const started = performance.now();
  let took = 0;
  // The worker frees a session after `release` has returned, so one more call waits for that.
  const ended = start().then(() => inspect(tinySource, { shallow: true }));
  const working = ended.finally(() => {
    took = performance.now() - started;
  });
  let longest = 0;
  while (took === 0) {
    const asked = performance.now();
    await tiny.run(feeds);
    longest = Math.max(longest, performance.now() - asked);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  }
  await Promise.all([working, tiny.release(), session?.release()]);
  return [took, longest];
}
