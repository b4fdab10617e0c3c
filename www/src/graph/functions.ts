// Puts the body of each of an ONNX file's own functions inside the nodes that call it.

import type { ModelInfo } from 'lowtorch';
import { positional } from './operands.ts';
import type { Graph, GraphNode } from './tree.ts';

type Functions = NonNullable<ModelInfo['onnx']>['functions'];

/** A few lines can stand for a million nodes. Once the copies have this many parts, the other calls stay closed. */
const MAX_PARTS = 300_000;

const partsOf = ({ nodes, inputs, outputs, weights }: Graph) =>
  nodes.reduce(
    (sum, node) => sum + 1 + positional(node).length + node.outputs.length + node.attributes.length,
    inputs.length + outputs.length + weights.length,
  );

/** Adds a copy of the body to `graph`, and gives the call as it then is. */
function addBody(graph: Graph, call: GraphNode, { attributes, graph: body }: Functions[number]): GraphNode {
  const own = (name: string) => `${call.name}/${name}`;
  const ownValue = <Value extends { name: string }>(value: Value) => ({ ...value, name: own(value.name) });
  const given = new Map([...attributes, ...call.attributes].map(({ name, value }) => [`@${name}`, value]));
  const position = graph.subgraphs.length;
  const outputs = body.outputs.map(own);
  const sources = positional(call);
  graph.subgraphs.push({ node: call.name, name: 'function', inputs: body.inputs.map(own), outputs, sources });
  for (const { node, name, inputs, outputs } of body.subgraphs) {
    graph.subgraphs.push({ node: own(node), name, inputs: inputs.map(own), outputs: outputs.map(own) });
  }
  for (const node of body.nodes) {
    graph.nodes.push({
      ...node,
      name: own(node.name),
      module: call.module,
      inputs: node.inputs.map(own),
      outputs: node.outputs.map(own),
      attributes: node.attributes.map(({ name, value }) => ({ name, value: given.get(value) ?? value })),
      parent: node.parent === null ? call.name : own(node.parent),
      subgraph: position + (node.subgraph === undefined ? 0 : node.subgraph + 1),
      caller: call.caller ?? call.name,
    });
  }
  for (const value of body.values) graph.values.push(ownValue(value));
  for (const constant of body.constants) graph.constants.push(ownValue(constant));
  for (const weight of body.weights) graph.weights.push(own(weight));
  // The nodes inside now tell what is unsupported.
  return { ...call, inputs: [...call.inputs, ...outputs], supported: true };
}

export function withFunctions(source: Graph, functions: Functions): Graph {
  if (functions.length === 0) return source;
  const graph = structuredClone(source);
  const sizes = functions.map((own) => partsOf(own.graph) + own.attributes.length);
  let room = MAX_PARTS;
  // The list grows on the way, so the outer calls come first.
  for (const [index, node] of graph.nodes.entries()) {
    const position = node.function ?? -1;
    const called = functions[position];
    const size = sizes[position] ?? 0;
    if (!called || size > room) continue;
    room -= size;
    graph.nodes[index] = addBody(graph, node, called);
  }
  return graph;
}
