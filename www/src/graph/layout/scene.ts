// Lays out a tree from its innermost unfolded groups outwards.

import { HEADER, type Label, labelsOf, sizeOf } from '../labels.ts';
import { addTo, type Graph, type Item, TOP, type Tree } from '../tree.ts';
import { at, type Rect, ROW_GAP, type Size, type Upright } from './level.ts';
import { BORDER, type Link, linksOf } from './links.ts';
import { placer } from './place.ts';

export interface Box extends Rect, Label {
  key: string;
  kind: Item['kind'];
  /** Undefined if it holds nothing. */
  unfolded?: boolean;
}

export interface Edge extends Rect {
  path: string;
  /** The keys of its boxes. It lacks one where it meets the border of its group. */
  from?: string;
  to?: string;
  shape?: { text: string; x: number; y: number };
}

export interface Scene extends Size {
  /** In the order of the items. */
  boxes: Box[];
  edges: Edge[];
}

type Point = [x: number, y: number];

/** An item and all that it shows, measured from its own corner. */
interface Block extends Size {
  label?: Label;
  children?: { item: number; x: number; y: number; block: Block }[];
  routes?: { link: Link; points: Point[]; hasArrow: boolean; shape: string }[];
  /** Where each value crosses its top or its bottom. */
  ports?: Map<string, number>;
}

const PADDING = 22;
const PORT: Block = { width: 2, height: 2 };

/** Gives the function that lays out this tree, with the groups of some keys unfolded. */
export function arranger(graph: Graph, tree: Tree): (unfolded: ReadonlySet<string>) => Scene {
  const { items } = tree;
  const { labelOf, shapesOf } = labelsOf(graph, items);
  const linksIn = linksOf(tree);
  const childrenOf = new Map<number, number[]>();
  for (const [item, { parent }] of items.entries()) addTo(childrenOf, parent, item);

  function blockOf(group: number, unfolded: ReadonlySet<string>, place: ReturnType<typeof placer>): Block {
    const item = items[group];
    const label = item && labelOf(item);
    const isOpen = !item || item.kind === 'subgraph' || (item.held > 0 && unfolded.has(item.key));
    if (label && !isOpen) return { ...sizeOf(label), label };

    const [members, links] = [childrenOf.get(group) ?? [], linksIn.get(group) ?? []];
    const portsAt = (end: 'from' | 'to') => [
      ...new Set(links.filter((link) => link[end] === BORDER).map((link) => link.value)),
    ];
    const [entries, exits] = [portsAt('from'), portsAt('to')];
    const names = [...entries, ...members, ...exits];
    const positions = new Map(names.map((name, position) => [name, position]));
    const blocks = names.map((name) => (typeof name === 'string' ? PORT : blockOf(name, unfolded, place)));
    const ends = links.map((link) => {
      const position = (end: number) => positions.get(end === BORDER ? link.value : end) as number;
      return { from: position(link.from), to: position(link.to) };
    });
    const { boxes, lanes } = place({
      sizes: blocks.map(({ width, height }) => ({ width, height })),
      // Only a value that a subgraph takes from outside can lead backwards.
      links: ends.map(({ from, to }) => ({ from: Math.min(from, to), to: Math.max(from, to) })),
      entries: entries.length,
      exits: exits.length,
    });

    const bounds = boundsOf([
      ...boxes.flatMap(({ x, top, bottom }, box): Point[] => {
        const half = at(blocks, box).width / 2;
        return [
          [x - half, top],
          [x + half, bottom],
        ];
      }),
      ...lanes.flat().map(({ x, top }): Point => [x, top]),
    ]);
    const width = Math.max(2 * Math.ceil(bounds.width / 2 + PADDING), label ? sizeOf(label).width : 0);
    // Where the entries or the exits have a row of their own, it lies in the padding.
    const filled = boundsOf(
      boxes.slice(entries.length, entries.length + members.length).flatMap(({ top, bottom }): Point[] => [
        [0, top],
        [0, bottom],
      ]),
    );
    const above = (label ? HEADER : 0) + (entries.length > 0 ? ROW_GAP - 8 : PADDING);
    const height = Math.round(above + filled.height + (exits.length > 0 ? ROW_GAP : PADDING));
    const [dx, dy] = [(width - bounds.width) / 2 - bounds.x, above - filled.y];
    const moved = ({ x, top, bottom }: Upright) => ({ x: x + dx, top: top + dy, bottom: bottom + dy });
    const rows = boxes.map(moved);
    const rects = rows.map(({ x, top, bottom }, box) => {
      const { width, height } = at(blocks, box);
      return { x: x - width / 2, y: (top + bottom - height) / 2, width, height };
    });

    const passed = ends.map(({ from, to }, link) =>
      (from < to ? at(lanes, link) : at(lanes, link).toReversed()).map(moved),
    );
    const offsets = spread(
      ends.map(({ from, to }, link) => ({ to, x: (at(passed, link).at(-1) ?? at(rows, from)).x })),
    );
    const leaving = new Map<number, string[]>();
    for (const { from, value } of links) addTo(leaving, from, value);
    const routes = links.map((link, index) => {
      const { from, to } = at(ends, index);
      const [source, target] = [at(rects, from), at(rects, to)];
      const [exit, entry] = [at(blocks, from).ports?.get(link.value), at(blocks, to).ports?.get(link.value)];
      const start = source.x + (exit ?? source.width / 2);
      const end = target.x + (entry ?? target.width / 2 + at(offsets, index) * Math.min(target.width - 2, 90));
      const points: Point[] = [
        [start, link.from === BORDER ? 0 : source.y + source.height],
        [start, at(rows, from).bottom],
        ...at(passed, index).flatMap(({ x, top, bottom }): Point[] => [
          [x, top],
          [x, bottom],
        ]),
        [end, at(rows, to).top],
        [end, link.to === BORDER ? height : target.y],
      ];
      // A box's first link carries the shapes of all.
      const shape = link.from !== BORDER && exit === undefined ? shapesOf(leaving.get(link.from) ?? []) : '';
      if (exit === undefined) leaving.delete(link.from);
      return { link, points, hasArrow: link.to !== BORDER && entry === undefined, shape };
    });
    const children = members.map((item, index) => {
      const position = entries.length + index;
      return { item, ...at(rects, position), block: at(blocks, position) };
    });
    const ports = new Map([...entries, ...exits].map((port) => [port, at(rows, positions.get(port) as number).x]));
    return { width, height, label, children, routes, ports };
  }

  function flatten({ children = [], routes = [] }: Block, left: number, top: number, scene: Scene): Scene {
    for (const { link, points: own, hasArrow, shape } of routes) {
      const points = own.map(([x, y]): Point => [Math.round(left + x), Math.round(top + y)]);
      const [x, y] = at(points, 0);
      scene.edges.push({
        ...boundsOf(points),
        path: pathThrough(points) + (hasArrow ? 'm-4-7l4 7 4-7' : ''),
        from: items[link.from]?.key,
        to: items[link.to]?.key,
        shape: shape ? { text: shape, x, y: y + 17 } : undefined,
      });
    }
    for (const { item, block, ...corner } of children) {
      const { key, kind, held } = at(items, item);
      const [x, y] = [Math.round(left + corner.x), Math.round(top + corner.y)];
      const unfolded = held > 0 || kind === 'subgraph' ? block.children !== undefined : undefined;
      scene.boxes.push({
        key,
        kind,
        x,
        y,
        width: block.width,
        height: block.height,
        unfolded,
        ...(block.label as Label),
      });
      flatten(block, left + corner.x, top + corner.y, scene);
    }
    return scene;
  }

  return (unfolded) => {
    const block = blockOf(TOP, unfolded, placer());
    return flatten(block, 0, 0, { width: block.width, height: block.height, boxes: [], edges: [] });
  };
}

/** Shares each box's top among the links that reach it, in the order in which they come: from -0.5 to 0.5. */
function spread(arrivals: { to: number; x: number }[]): number[] {
  const byTarget = new Map<number, number[]>();
  for (const [link, { to }] of arrivals.entries()) addTo(byTarget, to, link);
  const offsets = arrivals.map(() => 0);
  for (const links of byTarget.values()) {
    links.sort((a, b) => at(arrivals, a).x - at(arrivals, b).x);
    for (const [order, link] of links.entries()) offsets[link] = (order + 0.5) / links.length - 0.5;
  }
  return offsets;
}

function boundsOf(points: Point[]): Rect {
  let [left, top] = points[0] ?? [0, 0];
  let [right, bottom] = [left, top];
  for (const [x, y] of points) {
    [left, top, right, bottom] = [Math.min(left, x), Math.min(top, y), Math.max(right, x), Math.max(bottom, y)];
  }
  return { x: left, y: top, width: right - left, height: bottom - top };
}

/** Upright at every point, and curved between them. */
function pathThrough(points: Point[]): string {
  const steps = points.map(([x, y], index) => {
    if (index === 0) return `M${x} ${y}`;
    const [lastX, lastY] = at(points, index - 1);
    if (x === lastX) return y === lastY ? '' : `V${y}`;
    return `C${lastX} ${Math.round(lastY + 0.7 * (y - lastY))} ${x} ${Math.round(lastY + 0.3 * (y - lastY))} ${x} ${y}`;
  });
  return steps.join('');
}
