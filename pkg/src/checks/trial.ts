// A session that lives for one check.

import type { Input, LoadOptions, Traced, ValueInfo } from '../generated/types.js';
import { type Driver, perform } from '../job.ts';
import { byName, type Tensors, toRawFeeds } from '../tensor.ts';

/** A model whose files are open. */
export interface Opened {
  input: Input;
  driver: Driver;
}

export interface Trial {
  inputs: ValueInfo[];
  outputs: ValueInfo[];
  exampleInputs(sizes?: Record<string, number>): Promise<Tensors>;
  run(feeds: Tensors): Promise<Tensors>;
  trace(feeds: Tensors): Promise<{ outputs: Tensors; values: Traced[] }>;
}

const namesOf = (values: ValueInfo[]) => values.map(({ name }) => name);

export async function withTrial<T>({ input, driver }: Opened, load: LoadOptions, use: (trial: Trial) => Promise<T>) {
  const { id: session, inputs, outputs } = await perform({ kind: 'load', input, load, threads: undefined }, driver);
  const { engine, signal } = driver;
  const running = { engine, signal };
  try {
    return await use({
      inputs,
      outputs,
      exampleInputs: async (sizes = {}) =>
        byName(namesOf(inputs), await perform({ kind: 'example', session, sizes: Object.entries(sizes) }, running)),
      async run(feeds) {
        return byName(namesOf(outputs), await perform({ kind: 'run', session, feeds: toRawFeeds(feeds) }, running));
      },
      async trace(feeds) {
        const [results, values] = await perform({ kind: 'trace', session, feeds: toRawFeeds(feeds) }, running);
        return { outputs: byName(namesOf(outputs), results), values };
      },
    });
  } finally {
    engine.drop(session);
  }
}
