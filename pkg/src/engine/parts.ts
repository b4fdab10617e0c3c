// A model's description crosses from the worker in parts, so that no one message holds up a page.

import type { ModelInfo } from '../generated/types.js';
import type { Runtime } from './engine.ts';
import type { Request } from './protocol.ts';

/** So many nodes or values take the receiving thread a few milliseconds. */
const PART_ITEMS = 1000;

/** Some items of one of the long lists. JSON is quicker to receive than objects are. */
export interface Part {
  list: number;
  json: string;
}

/** Other results than a description have none. */
function longLists(request: Request): unknown[][] {
  const info = request.kind === 'done' ? (request.value as ModelInfo | undefined) : undefined;
  if (!info?.graph) return [];
  const graphs = info.converted ? [info.graph, info.converted] : [info.graph];
  return [info.weights, ...graphs.flatMap(({ nodes, values }) => [nodes, values])];
}

/** Takes the long lists out of the request. */
export function* partsOf(request: Request): Generator<Part> {
  for (const [list, own] of longLists(request).entries()) {
    const items = own.splice(0);
    for (let start = 0; start < items.length; start += PART_ITEMS) {
      yield { list, json: JSON.stringify(items.slice(start, start + PART_ITEMS)) };
    }
  }
}

/** Puts them back. The replies to other calls get in between two parts. */
export async function withParts(request: Request, parts: Part[], nextTask: Runtime['nextTask']): Promise<Request> {
  const lists = longLists(request);
  for (const { list, json } of parts) {
    lists[list]?.push(...JSON.parse(json));
    await nextTask();
  }
  return request;
}
