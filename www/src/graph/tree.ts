// Nests the nodes of a graph by module and by subgraph.

import type { GraphInfo, NodeInfo } from 'lowtorch';
import type { Described } from '../ui/signature.ts';

export interface GraphNode extends NodeInfo {
  /** In the body of a function: the call in the model's own graph that leads to it. */
  caller?: string;
}

type Subgraph = GraphInfo['subgraphs'][number] & {
  /** The values that its inputs get, if that is known. */
  sources?: string[];
};

export interface Graph extends GraphInfo {
  nodes: GraphNode[];
  subgraphs: Subgraph[];
  /** The weights that were Constant nodes. Their names say nothing. */
  literals?: string[];
  /** The inputs and outputs as an ONNX file declares them, which goes for any type. */
  ends?: Described[];
}

export interface Item {
  /** The same for the same thing in every inspection of a model. */
  key: string;
  /** A subgraph is a labelled frame inside its node, and is never folded by itself. */
  kind: 'input' | 'output' | 'node' | 'module' | 'subgraph';
  /** A position among the items, or `TOP`. */
  parent: number;
  /** A node's operator, a module's path within its parent, or the name of a subgraph, an input or an output. */
  title: string;
  module: string;
  /** Its position among the nodes, the subgraphs, the inputs or the outputs. For a module, which part of it this is, from 1. */
  index: number;
  /** That of an input or an output. */
  value?: string;
  /** How many nodes it holds. With any, it can be unfolded. */
  held: number;
  /** Among those and itself. */
  unsupported: number;
}

/** A value on its way between two items. */
export interface Flow {
  from: number;
  to: number;
  value: string;
}

export interface Tree {
  /** A parent comes before its children. */
  items: Item[];
  flows: Flow[];
}

export const TOP = -1;
/** Deeper modules are shown as part of the one at this depth. */
const MAX_DEPTH = 32;

export const nodeKey = (name: string) => `node ${name}`;

/** `path` without the modules that it shares with `base`. */
export function pathWithin(path: string, base: string): string {
  if (path === base) return '';
  return base && path.startsWith(`${base}.`) ? path.slice(base.length + 1) : path;
}

/** Each node's subgraphs, as positions in the graph's list, by the name of the node. */
export function subgraphsOf(graph: Graph): Map<string, number[]> {
  const owned = new Map<string, number[]>();
  for (const [index, { node }] of graph.subgraphs.entries()) addTo(owned, node, index);
  return owned;
}

/** Its inputs without what its subgraphs give, which comes last. */
export function operandsOf({ inputs }: GraphNode, graph: Graph, subgraphs: number[] = []): string[] {
  const results = subgraphs.reduce((sum, index) => sum + (graph.subgraphs[index]?.outputs.length ?? 0), 0);
  return inputs.slice(0, inputs.length - results);
}

export function addTo<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

/** From the item's parent outwards. */
export function ancestorsOf(items: Item[], item: Item | undefined): Item[] {
  const ancestors: Item[] = [];
  for (let next = item && items[item.parent]; next; next = items[next.parent]) ancestors.push(next);
  return ancestors;
}

interface Draft {
  parent?: Draft;
  /** Its position among its siblings, none of which feeds an earlier one. */
  order: number;
  children: Draft[];
  /** The latest group of each module in it. */
  latest?: Map<string, Draft>;
  kind: Item['kind'];
  module: string;
  index: number;
  value?: string;
  /** Its position among the items, once it has one. */
  item?: number;
}

function addDraft(parent: Draft, kind: Item['kind'], module: string, index: number, value?: string): Draft {
  const draft = { parent, order: parent.children.length, children: [], kind, module, index, value };
  parent.children.push(draft);
  return draft;
}

/**
 * The group that takes a node. A module gets a further group when the node depends on something that came after its
 * last one, as in a second call. So no two groups feed each other.
 */
function groupFor(scope: Draft, module: string, sources: Draft[]): Draft {
  const lastNeeded = new Map<Draft, number>();
  for (const source of sources) {
    for (let at = source; at.parent; at = at.parent) {
      lastNeeded.set(at.parent, Math.max(lastNeeded.get(at.parent) ?? 0, at.order));
    }
  }
  const within = pathWithin(module, scope.module);
  let [group, path] = [scope, within === module ? '' : scope.module];
  for (const name of within ? within.split('.', MAX_DEPTH) : []) {
    path = path ? `${path}.${name}` : name;
    group.latest ??= new Map();
    let next = group.latest.get(path);
    if (!next || next.order < (lastNeeded.get(group) ?? 0)) {
      next = addDraft(group, 'module', path, (next?.index ?? 0) + 1);
      group.latest.set(path, next);
    }
    group = next;
  }
  return group;
}

function draftOf(graph: Graph) {
  const root: Draft = { order: 0, children: [], kind: 'module', module: '', index: 1 };
  const flows: { from: Draft; to: Draft; value: string }[] = [];
  /** By the position of their subgraph, or else by their parent. */
  const scopes = new Map<number | string | null, [number, GraphNode][]>();
  for (const [index, node] of graph.nodes.entries()) addTo(scopes, node.subgraph ?? node.parent, [index, node]);
  const parents = new Set(graph.nodes.map(({ parent }) => parent));
  const owned = subgraphsOf(graph);
  const makers = new Map<string, Draft>();

  function connect(to: Draft, values: string[]) {
    for (const value of new Set(values)) {
      const from = makers.get(value);
      if (from) flows.push({ from, to, value });
    }
  }

  function fill(scope: Draft, key: number | string | null) {
    for (const [index, node] of scopes.get(key) ?? []) {
      const sources = node.inputs.flatMap((value) => makers.get(value) ?? []);
      const draft = addDraft(groupFor(scope, node.module, sources), 'node', node.module, index);
      // Subgraphs that only hand values on would be frames around nothing.
      const subgraphs = parents.has(node.name) ? (owned.get(node.name) ?? []) : [];
      for (const position of subgraphs) {
        fillWithEnds(
          addDraft(draft, 'subgraph', node.module, position),
          position,
          graph.subgraphs[position] as Subgraph,
        );
      }
      fill(draft, node.name);
      connect(draft, operandsOf(node, graph, subgraphs));
      for (const value of node.outputs) makers.set(value, draft);
    }
  }

  function fillWithEnds(scope: Draft, key: number | null, ends: Omit<Subgraph, 'node' | 'name'>) {
    for (const [index, value] of ends.inputs.entries()) {
      const draft = addDraft(scope, 'input', '', index, value);
      connect(draft, ends.sources?.slice(index, index + 1) ?? []);
      makers.set(value, draft);
    }
    fill(scope, key);
    for (const [index, value] of ends.outputs.entries()) connect(addDraft(scope, 'output', '', index, value), [value]);
  }

  fillWithEnds(root, null, graph);
  return { root, flows };
}

/** A module that holds one thing is shown as that thing. */
function unwrapped(draft: Draft): Draft {
  const [only, second] = draft.children;
  return draft.kind === 'module' && only && !second ? unwrapped(only) : draft;
}

/** `outputNames` are the model's names for the graph's outputs. */
export function treeOf(graph: Graph, outputNames = graph.outputs): Tree {
  const { root, flows } = draftOf(graph);
  const items: Item[] = [];
  const groupCounts = new Map<string, number>();

  function titleOf({ kind, module, index, value = '' }: Draft, parent: Item | undefined): string {
    if (kind === 'module') return pathWithin(module, parent?.module ?? '');
    if (kind === 'node') return graph.nodes[index]?.operator ?? '';
    if (kind === 'subgraph') return graph.subgraphs[index]?.name || 'subgraph';
    if (!parent) return kind === 'output' ? (outputNames[index] ?? value) : value;
    const prefix = `${graph.subgraphs[parent.index]?.node}/`;
    return value.startsWith(prefix) ? value.slice(prefix.length) : value;
  }

  function keyOf({ kind, module, index }: Draft, parent: Item | undefined): string {
    if (kind === 'node') return nodeKey(graph.nodes[index]?.name ?? '');
    if (kind !== 'module')
      return parent && kind !== 'subgraph' ? `${kind} ${index} of ${parent.key}` : `${kind} ${index}`;
    groupCounts.set(module, (groupCounts.get(module) ?? 0) + 1);
    return `${kind} ${groupCounts.get(module)} ${module}`;
  }

  function add(draft: Draft, parent: number): Item {
    const { kind, module, index, value } = draft;
    const key = keyOf(draft, items[parent]);
    const title = titleOf(draft, items[parent]);
    const unsupported = kind === 'node' && !graph.nodes[index]?.supported ? 1 : 0;
    const item = { key, kind, parent, title, module, index, value, held: 0, unsupported };
    draft.item = items.push(item) - 1;
    for (const child of draft.children) {
      const inner = add(unwrapped(child), draft.item);
      item.held += inner.held + (inner.kind === 'node' ? 1 : 0);
      item.unsupported += inner.unsupported;
    }
    return item;
  }

  // One module around the whole model would be a box that says nothing.
  const body = root.children.filter(({ kind }) => kind === 'module' || kind === 'node');
  for (const child of root.children) {
    const shown = unwrapped(child);
    const isWrapper = body.length === 1 && shown.kind === 'module';
    for (const draft of isWrapper ? shown.children : [shown]) add(unwrapped(draft), TOP);
  }
  return { items, flows: flows.map(({ from, to, value }) => ({ from: from.item ?? TOP, to: to.item ?? TOP, value })) };
}

/** The keys of the items whose name, operator, module, weights or results have the text, in any case. */
export function search(graph: Graph, items: Item[], text: string): string[] {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return [];
  const has = (name = '') => name.toLowerCase().includes(wanted);
  const weights = new Set(graph.weights.filter(has));
  function isHit({ kind, title, module, index, parent }: Item): boolean {
    const node = kind === 'node' ? graph.nodes[index] : undefined;
    if (has(title) || has(node?.name)) return true;
    // A module that matches stands for all that it holds, and for their weights.
    if (has(items[parent]?.module)) return false;
    return (
      has(module) || (node !== undefined && (node.outputs.some(has) || node.inputs.some((name) => weights.has(name))))
    );
  }
  return items.filter(isHit).map((item) => item.key);
}
