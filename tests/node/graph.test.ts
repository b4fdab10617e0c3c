import assert from 'node:assert/strict';
import { test } from 'node:test';
import { overlaps } from '../../www/src/graph/camera.ts';
import { categoryOf } from '../../www/src/graph/categories.ts';
import { printable } from '../../www/src/graph/labels.ts';
import { arranger, type Scene } from '../../www/src/graph/layout/scene.ts';
import { gather, type Part, partsOf } from '../../www/src/graph/messages.ts';
import { ancestorsOf, type Graph, type GraphNode, search, TOP, treeOf } from '../../www/src/graph/tree.ts';

/** Each node gives a value of its own name. */
function node(name: string, module: string, inputs: string[], rest: Partial<GraphNode> = {}): GraphNode {
  return {
    name,
    operator: name,
    module,
    inputs,
    outputs: [name],
    attributes: [],
    supported: true,
    parent: null,
    origins: [],
    ...rest,
  };
}

const graphOf = (nodes: GraphNode[]): Graph => ({
  nodes,
  values: [],
  inputs: ['x'],
  outputs: nodes.at(-1)?.outputs ?? [],
  weights: [],
  subgraphs: [],
  constants: [],
});

function outline(nodes: GraphNode[]): string {
  const { items } = treeOf(graphOf(nodes));
  const within = (parent: number): string =>
    items
      .flatMap((item, index) => (item.parent !== parent ? [] : item.title + (item.held ? `(${within(index)})` : '')))
      .join(' ');
  return within(TOP);
}

function unfoldAll(graph: Graph) {
  const tree = treeOf(graph);
  return { ...tree, scene: arranger(graph, tree)(new Set(tree.items.map(({ key }) => key))) };
}

const chain = (...modules: string[]) =>
  modules.map((module, index) => node(`n${index}`, module, [index ? `n${index - 1}` : 'x']));

test('a module around the whole model, or around one thing, is no group', () => {
  assert.equal(outline(chain('m.a.deep', 'm.a.deep', 'm.b', 'm')), 'x m.a.deep(n0 n1) n2 n3 n3');
  assert.equal(outline([]), 'x');
});

test('a module that is called again after another gets a second group', () => {
  assert.equal(outline(chain('a', 'a', 'b', 'b', 'a', 'a')), 'x a(n0 n1) b(n2 n3) a(n4 n5) n5');
});

test('a module stays whole around a node that it does not need', () => {
  const nodes = [node('p', 'a', ['x']), node('q', 'b', ['x']), node('r', 'a', ['p']), node('s', '', ['q', 'r'])];
  assert.equal(outline(nodes), 'x a(p r) q s s');
});

test('a subgraph is a group, which counts what is unsupported in it', () => {
  const nodes = [
    node('p', 'a', ['x'], { parent: 'if', supported: false }),
    node('q', 'a', ['x'], { parent: 'if' }),
    node('if', 'a', ['x', 'p', 'q']),
  ];
  assert.equal(outline(nodes), 'x if(p q) if');
  const { scene } = unfoldAll(graphOf(nodes));
  assert.deepEqual(
    scene.boxes.map(({ warning }) => warning),
    [undefined, '⚠ 1 unsupported', '⚠ unsupported', undefined, undefined],
  );
});

test('a module that matches a search stands for what it holds', () => {
  const graph = graphOf(chain('Encoder.a', 'Encoder.b', 'head'));
  const { items } = treeOf(graph);
  assert.deepEqual(search(graph, items, ' encoder'), ['module 1 Encoder']);
  assert.deepEqual(search(graph, items, 'encoder.b'), ['node n1']);
  assert.deepEqual(search(graph, items, ''), []);
});

/** Follows the parts of an edge across the borders of groups, to the keys of the boxes that they reach. */
function reachedFrom({ edges }: Scene, key: string, leaves: Set<string>): Set<string> {
  const start = (edge: Scene['edges'][number]) => `${edge.path.match(/^M(\d+) (\d+)/)?.slice(1)}`;
  function end({ path }: Scene['edges'][number]) {
    const [x, y] = [path.match(/.*[M ](\d+) \d+/)?.[1], path.match(/(\d+)$/)?.[1]];
    return `${x},${y}`;
  }
  const reached = new Set<string>();
  const pending = edges.filter(({ from }) => from === key);
  for (const edge of pending) {
    if (edge.to && leaves.has(edge.to)) reached.add(edge.to);
    else pending.push(...edges.filter((next) => start(next) === end(edge) && !pending.includes(next)));
  }
  return reached;
}

for (const count of [5, 40, 80, 400]) {
  test(`a tangled graph of ${count} nodes has its boxes apart, in their groups, and joined from the top down`, () => {
    let seed = count;
    const random = (below: number) => {
      seed = (seed * 48271) % 2147483647;
      return seed % below;
    };
    const earlier = (index: number) => (index === 0 ? 'x' : `n${index - 1 - random(Math.min(index, 20))}`);
    const modules = ['', 'a', 'a', 'a.b', 'a.b', 'a.c', 'd'];
    const nodes = Array.from({ length: count }, (_, index) =>
      node(`n${index}`, count === 400 ? '' : (modules[random(modules.length)] ?? ''), [earlier(index), earlier(index)]),
    );
    const { items, flows, scene } = unfoldAll(graphOf(nodes));
    assert.deepEqual(
      scene.boxes.map(({ key }) => key),
      items.map(({ key }) => key),
    );
    for (const [index, box] of scene.boxes.entries()) {
      const around = ancestorsOf(items, items[index]).map(({ key }) => key);
      for (const other of scene.boxes.slice(0, index)) {
        assert.equal(overlaps(box, other), around.includes(other.key), `${box.key} and ${other.key}`);
      }
    }
    const leaves = new Set(items.filter(({ held }) => held === 0).map(({ key }) => key));
    for (const [index, { key, y, height }] of scene.boxes.entries()) {
      const targets = flows.filter(({ from }) => from === index).flatMap(({ to }) => scene.boxes[to] ?? []);
      assert.ok(targets.every((target) => target.y > y + height));
      if (leaves.has(key)) assert.deepEqual(reachedFrom(scene, key, leaves), new Set(targets.map(({ key }) => key)));
    }
  });
}

test('a chain of 20,000 nodes, which would overflow the stack in dagre, is one column', () => {
  const nodes = chain(...new Array(20_000).fill(''));
  const { boxes, edges } = unfoldAll(graphOf(nodes)).scene;
  assert.equal(edges.length, 20_001);
  assert.equal(new Set(boxes.map(({ x, width }) => x + width / 2)).size, 1);
  assert.equal(new Set(boxes.map(({ y }) => y)).size, 20_002);
});

test('operators of both kinds have categories', () => {
  const operators = [
    'aten::conv2d',
    'ConvTranspose',
    'aten::relu_',
    'LayerNormalization',
    'aten::max_pool2d',
    'Reshape',
    'If',
    'Add',
  ];
  assert.deepEqual(operators.map(categoryOf), [
    'Layer',
    'Layer',
    'Activation',
    'Normalisation',
    'Pooling',
    'Shape',
    'Control flow',
    'Other',
  ]);
});

test('characters that XML forbids are spelled out', () => {
  assert.equal(printable('<é\0\ud800😀\uffff\u202e'), '<é\\u0000\\ud800😀\\uffff\\u202e');
});

test('a long message arrives whole from its parts', () => {
  const message = { long: Array.from({ length: 2500 }, (_, index) => index), short: [1], name: 'a' };
  const received: unknown[] = [];
  const listener = gather((whole) => received.push(whole));
  for (const data of [...partsOf(message), ...partsOf({ name: 'b' })]) listener({ data } as MessageEvent<Part>);
  assert.deepEqual(received, [message, { name: 'b' }]);
});
