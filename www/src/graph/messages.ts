// What passes between the view and its worker. Long lists go in parts, since copying one whole would be a long task.

import type { Scene } from './layout/scene.ts';
import { ancestorsOf, type Graph, type Item } from './tree.ts';

export interface Question {
  /** The keys of the groups to unfold. */
  unfolded: string[] | 'all';
  /** An item whose groups are unfolded too. */
  reveal?: string;
  asSvg?: boolean;
}

/** The keys of the groups that are unfolded in the answer. */
export function unfoldedBy({ unfolded, reveal }: Question, items: Item[]): string[] {
  const keysOf = (groups: Item[]) => groups.map((group) => group.key);
  const revealed = items.find((item) => item.key === reveal);
  const asked = unfolded === 'all' ? keysOf(items.filter((item) => item.held > 0)) : unfolded;
  return [...new Set([...asked, ...keysOf(ancestorsOf(items, revealed))])];
}

/** Only a worker's first question has the graph. */
export type Request = Question & Partial<Graph & { outputNames: string[] }>;

/** Only a worker's first reply has the items. */
export type Reply = Scene & { unfolded: string[]; items?: Item[]; svg?: Blob };

export type Part = { field: string; elements: unknown[] } | { rest: object };

const PART_LENGTH = 1000;

export function* partsOf(message: object): Generator<Part> {
  const rest: Record<string, unknown> = {};
  for (const [field, value] of Object.entries(message)) {
    if (Array.isArray(value) && value.length > PART_LENGTH) {
      for (let start = 0; start < value.length; start += PART_LENGTH) {
        yield { field, elements: value.slice(start, start + PART_LENGTH) };
      }
    } else rest[field] = value;
  }
  yield { rest };
}

/** A listener that puts each message together again. */
export function gather<Message>(onMessage: (message: Message) => void): (event: MessageEvent<Part>) => void {
  let lists: Record<string, unknown[]> = {};
  return ({ data }) => {
    if ('field' in data) {
      lists[data.field] ??= [];
      lists[data.field]?.push(...data.elements);
    } else {
      const message = { ...lists, ...data.rest };
      lists = {};
      onMessage(message as Message);
    }
  };
}
