import { Graph, layout, type Point } from '@dagrejs/dagre';
import { at, BOX_GAP, LANE_GAP, type Level, type Placement, ROW_GAP } from './level.ts';
import { placeInRows, ranksOf } from './rows.ts';

/** dagre's time grows faster than its cost, and it recurses as deep as the graph is long. */
const MAX_LEVEL_COST = 1500;
const MAX_TOTAL_COST = 6000;

/** dagre makes a node of its own for each row that a link reaches. */
function costOf(level: Level): number {
  const ranks = ranksOf(level);
  return level.links.reduce((sum, { from, to }) => sum + at(ranks, to) - at(ranks, from), level.sizes.length);
}

function placeByDagre({ sizes, links, entries, exits }: Level): Placement {
  const graph = new Graph().setGraph({ ranksep: ROW_GAP, nodesep: BOX_GAP, edgesep: LANE_GAP });
  for (const [box, size] of sizes.entries()) graph.setNode(`${box}`, { ...size });
  for (const { from, to } of links) graph.setEdge(`${from}`, `${to}`, {});
  // Heavy links to a common point keep the entries in one row, and the exits in another.
  if (entries > 1) graph.setNode('above', { width: 1, height: 1 });
  if (exits > 1) graph.setNode('below', { width: 1, height: 1 });
  for (let box = 0; entries > 1 && box < entries; box++) graph.setEdge('above', `${box}`, { weight: 100 });
  for (let box = 1; exits > 1 && box <= exits; box++) graph.setEdge(`${sizes.length - box}`, 'below', { weight: 100 });
  layout(graph, { useDynamic: false });

  const centres = sizes.map((_, box) => graph.node(`${box}`) as Point);
  const heights = new Map<number, number>();
  for (const [box, { y }] of centres.entries()) heights.set(y, Math.max(heights.get(y) ?? 0, at(sizes, box).height));
  const upright = ({ x, y }: Point) => {
    const half = (heights.get(y) ?? 0) / 2;
    return { x, top: y - half, bottom: y + half };
  };
  const bends = ({ from, to }: Level['links'][number]) =>
    (graph.edge(`${from}`, `${to}`).points as Point[]).slice(1, -1);
  return {
    boxes: centres.map(upright),
    lanes: links.map((link) =>
      bends(link)
        .filter(({ y }) => heights.has(y))
        .map(upright),
    ),
  };
}

/** Places the levels of one drawing, by dagre while that is cheap. The repeated blocks of a model are placed once. */
export function placer(): (level: Level) => Placement {
  const known = new Map<string, Placement>();
  let budget = MAX_TOTAL_COST;
  return (level) => {
    const cost = costOf(level);
    if (cost > MAX_LEVEL_COST || level.links.length === 0) return placeInRows(level);
    const signature = JSON.stringify(level);
    let placement = known.get(signature);
    if (!placement) {
      budget -= cost;
      placement = budget >= 0 ? placeByDagre(level) : placeInRows(level);
      known.set(signature, placement);
    }
    return placement;
  };
}
