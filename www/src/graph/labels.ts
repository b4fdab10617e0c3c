// What each box says, and the room that this takes. The font is monospaced, so that a worker can tell.

import { counted } from '../ui/counts.ts';
import { type Category, categoryOf } from './categories.ts';
import { operandName, positional } from './operands.ts';
import { type Graph, type GraphNode, type Item, pathWithin } from './tree.ts';
import { valuesOf } from './values.ts';

export const HEADER = 26;
export const LINE = 16;
const CHARACTER = 7.3;
const SMALL_CHARACTER = 6.7;
const MAX_WEIGHTS = 5;
/** A box lists the elements of a constant if they take no more characters than this. */
const MAX_ELEMENTS_TEXT = 28;

export interface Label {
  title: string;
  lines: string[];
  category?: Category;
  /** The last line, if the item is unsupported or holds something that is. */
  warning?: string;
}

/** Spells out the characters that XML forbids, and those that would hide or reorder text. */
export const printable = (text: string) =>
  text.replace(
    /[\p{Cc}\p{Cs}\p{Bidi_Control}\ufffe\uffff]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

/** As `printable`, for a text that may have several lines. */
export const printableLines = (text: string) => text.split(/\r?\n/).map(printable).join('\n');

/** Keeps both ends, since names tend to differ at one of them. */
function shortened(text: string, most = 40): string {
  const characters = Array.from(printable(text));
  if (characters.length > most) characters.splice(most / 2 - 1, characters.length - most + 1, '…');
  return characters.join('');
}

/** East Asian characters and emoji are about twice as wide. */
const columns = (text: string) => text.length + (text.match(/[\u2e80-\ud7ff\uff00-\uff60]/g)?.length ?? 0);

export function sizeOf({ title, lines, warning }: Label): { width: number; height: number } {
  const below = warning ? [...lines, warning] : lines;
  const widest = Math.max((columns(title) + 1) * CHARACTER, ...below.map((line) => columns(line) * SMALL_CHARACTER));
  return {
    width: Math.max(96, 2 * Math.ceil(widest / 2) + 24),
    height: HEADER + (below.length > 0 ? below.length * LINE + 8 : 0),
  };
}

/** An item's module within its group. A bare number, as in a list of layers, says little without the list's name. */
export function placeOf({ module, parent }: Item, items: Item[]): string {
  const place = pathWithin(module, items[parent]?.module ?? '');
  return /^\d+$/.test(place) ? module.split('.').slice(-2).join('.') : place;
}

/** A formula would crowd out the other sizes. The details of a node have it in full. */
const briefSize = (size: number | string) =>
  typeof size === 'string' && size.length > 16 && size.includes('(') ? '?' : size;

export function labelsOf(graph: Graph, items: Item[]) {
  const { types, weights, literals, elements } = valuesOf(graph);
  const shapeOf = (name: string) => {
    const dims = types.get(name)?.dims;
    return dims ? shortened(dims.map(briefSize).join('×') || 'scalar', 30) : '';
  };

  function contentOf(name: string): string {
    const text = elements.get(name);
    return text !== undefined && text.length <= MAX_ELEMENTS_TEXT
      ? `= ${printable(text)}`
      : `⟨${shapeOf(name) || '?'}⟩`;
  }

  /** A line for each weight and constant that the node takes, or for its own value. */
  function constantLines(node: GraphNode): string[] {
    if (node.operator === 'Constant') return node.outputs.slice(0, 1).map((name) => `value ${contentOf(name)}`);
    const own = [...positional(node).entries()].filter(([, name]) => weights.has(name));
    const lines = own.slice(0, MAX_WEIGHTS).map(([position, name]) => {
      const label = literals.has(name) ? operandName(node.operator, position) : pathWithin(name, node.module);
      return `${shortened(label, 22)} ${contentOf(name)}`;
    });
    return own.length > MAX_WEIGHTS ? [...lines, `and ${own.length - MAX_WEIGHTS} more`] : lines;
  }

  function labelOf(item: Item): Label {
    const { kind, index, held, unsupported } = item;
    const node = kind === 'node' ? graph.nodes[index] : undefined;
    const isItself = node !== undefined && !node.supported;
    const warning = unsupported === 0 ? undefined : isItself ? '⚠ unsupported' : `⚠ ${unsupported} unsupported`;
    const contents = held > 0 ? [counted(held, 'node')] : [];
    if (kind === 'module') {
      return { title: shortened(placeOf(item, items)) + (index > 1 ? ` (${index})` : ''), lines: contents, warning };
    }
    if (kind === 'subgraph') return { title: shortened(item.title), lines: [] };
    if (!node) {
      const type = types.get(item.value ?? '')?.type;
      return { title: shortened(item.title), lines: [type ? shortened(`${kind}, ${type}`, 48) : kind] };
    }
    const place = placeOf(item, items);
    const lines = [...(place ? [shortened(place, 32)] : []), ...constantLines(node), ...contents];
    return { title: shortened(item.title.replace(/^aten::/, '')), lines, category: categoryOf(item.title), warning };
  }

  /** There is room for one below a box, so the longest stands for those that differ. */
  function shapesOf(names: string[]): string {
    const [longest = '', ...others] = [...new Set(names.map(shapeOf))].sort((a, b) => b.length - a.length);
    return others.length > 0 ? `${longest} and more` : longest;
  }
  return { labelOf, shapesOf };
}
