import type { Described } from '../ui/signature.ts';
import type { Graph } from './tree.ts';

export type Values = ReturnType<typeof valuesOf>;

/** What a graph tells of each value, by its name. */
export function valuesOf({ values, ends = [], weights, literals, constants }: Graph) {
  return {
    types: new Map<string, Described>([...values, ...ends].map((value) => [value.name, value])),
    weights: new Set(weights),
    literals: new Set(literals),
    elements: new Map(constants.map(({ name, value }) => [name, value])),
  };
}
