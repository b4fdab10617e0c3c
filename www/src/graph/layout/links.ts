import { addTo, TOP, type Tree } from '../tree.ts';
import { at } from './level.ts';

/** The part of a flow that lies within one group. */
export interface Link {
  /** Children of the group, or its `BORDER`. */
  from: number;
  to: number;
  value: string;
}

export const BORDER = -2;

/** The links of each group, and of `TOP`. They are the same whatever is unfolded. */
export function linksOf({ items, flows }: Tree): Map<number, Link[]> {
  const links = new Map<number, Link[]>();
  const seen = new Set<string>();
  const parentOf = (item: number) => at(items, item).parent;
  const chain = (item: number) => {
    const outwards: number[] = [];
    for (let next = item; next !== TOP; next = parentOf(next)) outwards.push(next);
    return outwards;
  };
  for (const flow of flows) {
    const add = (from: number, to: number) => {
      const name = `${from} ${to} ${flow.value}`;
      if (!seen.has(name)) addTo(links, parentOf(Math.max(from, to)), { from, to, value: flow.value });
      seen.add(name);
    };
    const [leaving, entering] = [chain(flow.from), chain(flow.to)];
    let [from, to] = [leaving.pop(), entering.pop()];
    while (from !== undefined && from === to) [from, to] = [leaving.pop(), entering.pop()];
    if (from === undefined) continue;
    // A subgraph's result goes to the node that holds it.
    add(from, to ?? BORDER);
    for (const item of leaving) add(item, BORDER);
    for (const item of entering) add(BORDER, item);
  }
  return links;
}
