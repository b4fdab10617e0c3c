// Turns a graph as `inspect` gives it into the one that is drawn.

import type { GraphInfo } from 'lowtorch';
import type { OpenModel } from '../ui/model.ts';
import { type Signature, signatureOf } from '../ui/signature.ts';
import { withFunctions } from './functions.ts';
import { positional } from './operands.ts';
import type { Graph, GraphNode } from './tree.ts';

/** A Constant is shown inside the nodes that use it, as a weight is. One that is a result or is unused keeps its box. */
function withConstantsInside(graph: Graph): Graph {
  const used = new Set(graph.nodes.flatMap(({ inputs }) => inputs));
  const results = new Set([graph, ...graph.subgraphs].flatMap(({ outputs }) => outputs));
  const typed = new Set(graph.values.map(({ name }) => name));
  const isInside = ({ operator, outputs: [value = ''] }: GraphNode) =>
    operator === 'Constant' && used.has(value) && typed.has(value) && !results.has(value);
  const literals = graph.nodes.filter(isInside).flatMap(({ outputs }) => outputs);
  const nodes = graph.nodes.filter((node) => !isInside(node));
  return { ...graph, nodes, weights: [...graph.weights, ...literals], literals };
}

/** The body of a Loop starts from the node's inputs, but for the first, which is the number of the round. */
function withLoopSources(graph: Graph): Graph {
  const loops = new Map(
    graph.nodes
      .filter(({ operator }) => operator === 'Loop')
      .map((node) => [node.name, ['', ...positional(node).slice(1)]]),
  );
  const subgraphs = graph.subgraphs.map((subgraph) => ({ sources: loops.get(subgraph.node), ...subgraph }));
  return { ...graph, subgraphs };
}

function withSizeNames(graph: Graph, { sizeNames }: Signature): Graph {
  if (sizeNames.size === 0) return graph;
  const values = graph.values.map((value) => ({
    ...value,
    dims: value.dims.map((size) => sizeNames.get(size) ?? size),
  }));
  return { ...graph, values };
}

/** `graph` is the model's own, or the one that it converts to. */
export function readable(graph: GraphInfo, model: OpenModel): Graph {
  const signature = signatureOf(model);
  const { onnx } = model.info;
  const isDeclared = onnx !== null && graph === model.info.graph;
  const whole = isDeclared ? withFunctions(graph, onnx.functions) : graph;
  const ends = isDeclared ? [...signature.inputs, ...signature.outputs] : [];
  return { ...withSizeNames(withConstantsInside(withLoopSources(whole)), signature), ends };
}
