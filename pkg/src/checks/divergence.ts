// Finds where an ONNX graph first leaves the plain lowering.
//
// The two graphs need not share names or nodes. A node is right if the lowering has its value anywhere. The search
// goes back from the wrong outputs through nodes that are not, and the first of those is the culprit.

import type { GraphInfo, NodeInfo, Traced } from '../generated/types.js';

export interface Divergence {
  /** Its name in the ONNX file. */
  node: string;
  operator: string;
  module: string;
}

const lengthOf = ({ sketch }: Traced) => Math.hypot(...sketch);
const countOf = ({ dims }: Traced) => dims.reduce((count, size) => count * size, 1);
const kindOf = (value: Traced) => JSON.stringify([value.module, value.operator, countOf(value)]);

/** Tells whether some value of `reference` is within a share of a value's length from it. */
function finderIn(reference: Traced[], share: number): (value: Traced) => boolean {
  const sorted = reference.map((value) => ({ value, length: lengthOf(value) })).sort((a, b) => a.length - b.length);
  return (value) => {
    const length = lengthOf(value);
    const reach = share * length + 1e-7 * Math.sqrt(countOf(value));
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((sorted[middle]?.length ?? 0) < length - reach) low = middle + 1;
      else high = middle;
    }
    for (let other = sorted[low]; other && other.length <= length + reach; other = sorted[++low]) {
      const { sketch } = other.value;
      const gaps = value.sketch.map((sum, bucket) => sum - (sketch[bucket] as number));
      if (countOf(other.value) === countOf(value) && Math.hypot(...gaps) <= reach) return true;
    }
    return false;
  };
}

/** Those of the last step of each node, in every round of a loop. */
function resultsByNode(traced: Traced[]): Map<string, Traced[]> {
  const lastSteps = new Map(traced.map(({ node, step }) => [node, step]));
  const results = new Map([...lastSteps.keys()].map((node) => [node, [] as Traced[]]));
  for (const value of traced) if (lastSteps.get(value.node) === value.step) results.get(value.node)?.push(value);
  return results;
}

/** The nodes, last first, that lead to the values in `wanted`, without passing one that `stops`. */
function ancestors(graph: GraphInfo, wanted: string[], stops: (node: NodeInfo) => boolean): NodeInfo[] {
  const needed = new Set(wanted);
  return graph.nodes.toReversed().filter((node) => {
    // A shape does not depend on the values of its tensor.
    if (!node.outputs.some((name) => needed.has(name)) || node.operator === 'Shape' || stops(node)) return false;
    for (const name of node.inputs) needed.add(name);
    return true;
  });
}

interface Runs {
  graph: GraphInfo;
  traced: Traced[];
  reference: Traced[];
  wrongOutputs: string[];
  /** By how much of its length a right value may differ. */
  share: number;
}

export function firstDivergence({ graph, traced, reference, wrongOutputs, share }: Runs): Divergence | null {
  const [results, isKnown] = [resultsByNode(traced), finderIn(reference, share)];
  const right = new Set(graph.nodes.filter(({ name }) => results.get(name)?.every(isKnown)));
  const suspects = ancestors(graph, wrongOutputs, (node) => right.has(node))
    .filter(({ name }) => results.has(name))
    .reverse();
  // An old opset spells an operator out in nodes whose values the lowering never has. Such a node is innocent if a
  // right one uses it, and else is known to be wrong only once its operator is complete.
  const kinds = new Set(reference.map(kindOf));
  const hasTwin = ({ name }: NodeInfo) => results.get(name)?.some((value) => kinds.has(kindOf(value)));
  const inputsOfRight = [...right].flatMap(({ inputs }) => inputs);
  const useful = new Set(ancestors(graph, inputsOfRight, () => false));
  const left = suspects.filter((node) => hasTwin(node) || !useful.has(node));
  const culprit = left.find((node, at) => hasTwin(node) || left[at + 1]?.module !== node.module) ?? suspects[0];
  return culprit ? { node: culprit.name, operator: culprit.operator, module: culprit.module } : null;
}
