// The session option `preferredOutputLocation`, and what it means for the feeds and outputs of a run.

import type { Engine, Feeds } from './engine/protocol.ts';
import { EngineTensor, Holding } from './engine-tensor.ts';
import { describe, invalid, LowtorchError } from './error.ts';
import type { LoadOptions, RawTensor, ValueInfo } from './generated/types.js';
import { checkedTensor, fromRaw, type Tensor, type Tensors, toRaw } from './tensor.ts';

type Location = 'cpu' | 'engine';
export type OutputLocations = Location | Readonly<Record<string, Location>>;

export function loadOptionsFor(locations: OutputLocations | undefined): LoadOptions {
  const places = typeof locations === 'string' ? [locations] : Object.values(locations ?? {});
  const other = places.find((place) => place !== 'cpu' && place !== 'engine');
  if (other !== undefined) {
    const problem = `outputs stay on the CPU, but preferredOutputLocation asks for ${describe(other)}`;
    throw new LowtorchError('UNSUPPORTED', `${problem}. Leave it out, or ask for 'engine'.`);
  }
  if (typeof locations === 'string') return { keepsAll: locations === 'engine' };
  return { kept: Object.keys(locations ?? {}).filter((name) => locations?.[name] === 'engine') };
}

/** Whether each output stays in the engine. Strings never do. */
export function keptOutputs(outputs: ValueInfo[], { keepsAll, kept }: LoadOptions): boolean[] {
  const names = outputs.map(({ name }) => name);
  const unknown = kept?.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    const problem = `preferredOutputLocation names ${describe(unknown)}, which is no output`;
    throw invalid(`${problem}. The outputs are ${names.map(describe).join(', ')}.`);
  }
  return outputs.map(({ name, type }) => type !== 'string' && Boolean(keepsAll || kept?.includes(name)));
}

const NO_BYTES = new Uint8Array();

/** The feeds as views of the caller's arrays, and those of them that are in the engine already. */
export function rawFeeds(feeds: Readonly<Tensors>, engine: Engine): [Feeds, Holding[]] {
  const holdings: Holding[] = [];
  const raw = Object.entries(feeds).map(([name, value]): Feeds[number] => {
    const holding = EngineTensor.holdingOf(value, engine, name);
    if (!holding) return [name, toRaw(checkedTensor(value, () => `the input ${describe(name)}`))];
    holdings.push(holding);
    return [name, { type: value.type, dims: value.dims as number[], bytes: NO_BYTES, held: holding.id }];
  });
  return [raw, holdings];
}

/** An `id` of 0 is that of an output which came with its data. */
export function outputOf(raw: RawTensor, engine: Engine, id: number): Tensor {
  return id === 0 ? fromRaw(raw) : (new EngineTensor(raw, new Holding(engine, id)) as unknown as Tensor);
}
