// Groups and lays out one graph, as often as it is asked.

import { arranger } from './layout/scene.ts';
import { gather, partsOf, type Reply, type Request, unfoldedBy } from './messages.ts';
import { svgOf } from './svg.tsx';
import { type Graph, type Item, treeOf } from './tree.ts';

let known: { items: Item[]; arrange: ReturnType<typeof arranger> } | undefined;

function prepare(request: Request) {
  const tree = treeOf(request as Graph, request.outputNames);
  return { items: tree.items, arrange: arranger(request as Graph, tree) };
}

function answer(request: Request): Reply {
  const isFirst = !known;
  known ??= prepare(request);
  const { items, arrange } = known;
  const unfolded = unfoldedBy(request, items);
  const scene = arrange(new Set(unfolded));
  const common = { unfolded, items: isFirst ? items : undefined };
  if (!request.asSvg) return { ...scene, ...common };
  return { ...scene, ...common, boxes: [], edges: [], svg: new Blob([svgOf(scene)], { type: 'image/svg+xml' }) };
}

self.onmessage = gather<Request>((request) => {
  for (const part of partsOf(answer(request))) postMessage(part);
});
