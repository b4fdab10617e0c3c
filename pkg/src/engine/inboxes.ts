// Puts feeds straight into the worker's shared memory. src/wasm/inboxes.rs owns the buffers.

import type { Feeds } from './protocol.ts';

/** A far larger inbox is left for a larger feed. */
const suits = (capacity: number, length: number) => length <= capacity && capacity / 2 <= length;

/**
 * Feeds that can be posted, and hold nothing of the caller's. Each is copied into an inbox if one suits, or else into
 * an array that can be transferred. `areCopies` says that they are such arrays already.
 */
export function packed(feeds: Feeds, inboxes: Uint8Array[], areCopies: boolean): Feeds {
  const free: (Uint8Array | undefined)[] = [...inboxes];
  return feeds.map(([name, tensor]) => {
    const { type, dims, bytes, held } = tensor;
    if (held !== undefined) return [name, tensor];
    // The wasm tells how much of an inbox is filled by the sizes, which it cannot do for strings.
    const inbox = type === 'string' ? -1 : free.findIndex((view) => view && suits(view.length, bytes.length));
    if (inbox < 0) return [name, { type, dims, bytes: areCopies ? bytes : bytes.slice() }];
    free[inbox]?.set(bytes);
    free[inbox] = undefined;
    return [name, { type, dims, bytes: new Uint8Array(), inbox }];
  });
}
