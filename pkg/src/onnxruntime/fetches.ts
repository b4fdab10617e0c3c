// The outputs that a run is asked for.

import { describe, invalid } from '../error.ts';
import { checkedTensor, type Tensor } from '../tensor.ts';

/** Names of outputs. In an object, a tensor in place of `null` gets the output's values. */
export type Fetches = readonly string[] | Readonly<Record<string, Tensor | null>>;

type Wanted = [name: string, target: Tensor | null];

/** The second argument of `run` may be its options instead. No option is null or a tensor. */
export function isFetches(value: unknown): value is Fetches {
  if (typeof value !== 'object' || value === null) return false;
  const isTarget = (item: unknown) => item === null || (typeof item === 'object' && 'dims' in item);
  return Array.isArray(value) || Object.values(value).some(isTarget);
}

export function wantedOutputs(fetches: Fetches, outputNames: readonly string[]): Wanted[] {
  const wanted = Array.isArray(fetches) ? fetches.map((name): Wanted => [name, null]) : Object.entries(fetches);
  const known = () => `The outputs are ${outputNames.map(describe).join(', ')}.`;
  if (wanted.length === 0) throw invalid(`the list of outputs to fetch is empty. ${known()}`);
  for (const [name, target] of wanted) {
    if (!outputNames.includes(name)) throw invalid(`the model has no output ${describe(name)} to fetch. ${known()}`);
    if (target !== null) checkedTensor(target, `the target of the output ${describe(name)}`);
  }
  return wanted;
}

const shapeOf = ({ type, dims }: Tensor) => `${type}[${dims.join(', ')}]`;

function filled(name: string, target: Tensor, output: Tensor): Tensor {
  if (shapeOf(target) !== shapeOf(output)) {
    const problem = `the output ${describe(name)} is ${shapeOf(output)}, but its target is ${shapeOf(target)}`;
    throw invalid(`${problem}. Pass null to get a new tensor.`);
  }
  const { data } = checkedTensor(target, 'the target');
  if (Array.isArray(data)) Object.assign(data, output.data);
  else (data as Uint8Array).set(output.data as Uint8Array);
  return target;
}

export function fetched(wanted: Wanted[], outputs: Record<string, Tensor>): Record<string, Tensor> {
  return Object.fromEntries(
    wanted.map(([name, target]) => {
      const output = outputs[name] as Tensor;
      return [name, target ? filled(name, target, output) : output];
    }),
  );
}
