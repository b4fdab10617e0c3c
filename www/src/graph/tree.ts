// Nests the nodes of a graph by module and by subgraph.

import type { ModelInfo } from 'lowtorch';

export type Graph = ModelInfo['graph'];
export type GraphNode = Graph['nodes'][number];

export interface Item {
  /** The same for the same thing in every inspection of a model. */
  key: string;
  kind: 'input' | 'output' | 'node' | 'module';
  /** A position among the items, or `TOP`. */
  parent: number;
  /** A node's operator, a module's path within its parent, or the name of an input or output. */
  title: string;
  module: string;
  /** Its position in the graph's `nodes`, `inputs` or `outputs`. For a module, which part of it this is, from 1. */
  index: number;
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
  /** Its position among the items, once it has one. */
  item?: number;
}

function addDraft(parent: Draft, kind: Item['kind'], module: string, index: number): Draft {
  const draft = { parent, order: parent.children.length, children: [], kind, module, index };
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
  const scopes = new Map<string | null, [number, GraphNode][]>();
  for (const [index, node] of graph.nodes.entries()) addTo(scopes, node.parent ?? null, [index, node]);
  const makers = new Map(graph.inputs.map((name, index) => [name, addDraft(root, 'input', '', index)]));

  function connect(to: Draft, values: string[]) {
    for (const value of new Set(values)) {
      const from = makers.get(value);
      if (from) flows.push({ from, to, value });
    }
  }

  function fill(scope: Draft, parent: string | null) {
    for (const [index, node] of scopes.get(parent) ?? []) {
      const sources = node.inputs.flatMap((value) => makers.get(value) ?? []);
      const draft = addDraft(groupFor(scope, node.module, sources), 'node', node.module, index);
      fill(draft, node.name);
      connect(draft, node.inputs);
      for (const value of node.outputs) makers.set(value, draft);
    }
  }

  fill(root, null);
  for (const [index, name] of graph.outputs.entries()) connect(addDraft(root, 'output', '', index), [name]);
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

  function add(draft: Draft, parent: number): Item {
    const { kind, module, index } = draft;
    const node = kind === 'node' ? graph.nodes[index] : undefined;
    const base = items[parent]?.module ?? '';
    const titles = { input: graph.inputs[index], output: outputNames[index], node: node?.operator };
    const title = kind === 'module' ? pathWithin(module, base) : (titles[kind] ?? '');
    if (kind === 'module') groupCounts.set(module, (groupCounts.get(module) ?? 0) + 1);
    const key = node
      ? nodeKey(node.name)
      : `${kind} ${kind === 'module' ? `${groupCounts.get(module)} ${module}` : index}`;
    const item = { key, kind, parent, title, module, index, held: 0, unsupported: node && !node.supported ? 1 : 0 };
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

/** The keys of the items whose name, operator or module has the text, in any case. */
export function search(graph: Graph, items: Item[], text: string): string[] {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return [];
  const has = (name = '') => name.toLowerCase().includes(wanted);
  const isHit = ({ kind, title, module, index, parent }: Item) =>
    has(title) ||
    (kind === 'node' && has(graph.nodes[index]?.name)) ||
    // A module that matches stands for all that it holds.
    (has(module) && !has(items[parent]?.module));
  return items.filter(isHit).map((item) => item.key);
}
