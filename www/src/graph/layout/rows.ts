// A placement in linear time, for levels that are too large for dagre. It does little about crossings.

import { at, BOX_GAP, LANE_GAP, type Level, type Placement, ROW_GAP, type Upright } from './level.ts';

/** A link over more rows than this shares a lane beside the whole level. */
const LONG_LINK = 64;
const SHARED_LANES = 12;

function neighbours({ sizes, links }: Level, of: 'from' | 'to'): number[][] {
  const lists = sizes.map((): number[] => []);
  for (const link of links) at(lists, link[of]).push(of === 'to' ? link.from : link.to);
  return lists;
}

/** The row of each box: just below what it needs. */
export function ranksOf(level: Level): number[] {
  const { sizes, entries, exits } = level;
  const [sources, targets] = [neighbours(level, 'to'), neighbours(level, 'from')];
  const ranks: number[] = [];
  for (const [box, own] of sources.entries()) {
    ranks.push(
      own.reduce((rank, source) => Math.max(rank, (ranks[source] ?? 0) + 1), entries > 0 && box >= entries ? 1 : 0),
    );
  }
  const inner = sizes.length - exits;
  ranks.fill(ranks.slice(0, inner).reduce((a, b) => Math.max(a, b), 0) + 1, inner);
  // What feeds more than it needs, such as a constant, moves down to its first use.
  for (let box = inner - 1; box >= entries; box--) {
    if (at(targets, box).length <= at(sources, box).length) continue;
    ranks[box] = at(targets, box).reduce((rank, target) => Math.min(rank, at(ranks, target) - 1), Infinity);
  }
  return ranks;
}

export function placeInRows(level: Level): Placement {
  const { sizes, links } = level;
  const [ranks, sources] = [ranksOf(level), neighbours(level, 'to')];
  const rows = Array.from({ length: ranks.reduce((a, b) => Math.max(a, b), 0) + 1 }, () => ({
    members: [] as number[],
    top: 0,
    bottom: 0,
    right: 0,
  }));
  for (const [box, rank] of ranks.entries()) at(rows, rank).members.push(box);

  const boxes = new Array<Upright>(sizes.length);
  const pull = (box: number) =>
    at(sources, box).reduce((sum, source) => sum + (boxes[source]?.x ?? 0), 0) / (at(sources, box).length || 1);
  let top = 0;
  for (const row of rows) {
    const members = row.members.map((box) => ({ box, pull: pull(box), ...at(sizes, box) }));
    row.top = top;
    row.bottom = top + members.reduce((most, { height }) => Math.max(most, height), 0);
    let left = -members.reduce((sum, { width }) => sum + width + BOX_GAP, -BOX_GAP) / 2;
    for (const { box, width } of members.sort((a, b) => a.pull - b.pull)) {
      boxes[box] = { x: left + width / 2, top, bottom: row.bottom };
      row.right = left + width;
      left += width + BOX_GAP;
    }
    top = row.bottom + ROW_GAP;
  }

  // Short links go first, so that longer ones pass around them.
  const lanes = links.map((): Upright[] => []);
  const spans = links.map(({ from, to }, link) => ({
    link,
    from,
    first: at(ranks, from) + 1,
    last: at(ranks, to) - 1,
  }));
  let rightmost = rows.reduce((most, row) => Math.max(most, row.right), 0);
  for (const { link, from, first, last } of spans.sort((a, b) => a.last - a.first - (b.last - b.first))) {
    if (last < first) continue;
    let x = rightmost + LANE_GAP * (1 + (from % SHARED_LANES));
    if (last - first < LONG_LINK) {
      const passed = rows.slice(first, last + 1);
      x = Math.max(...passed.map((row) => row.right)) + LANE_GAP;
      for (const row of passed) row.right = x;
      rightmost = Math.max(rightmost, x);
    }
    lanes[link] = [{ x, top: at(rows, first).top, bottom: at(rows, last).bottom }];
  }
  return { boxes, lanes };
}
