// Frees the sessions that their owners drop without releasing them.

import type { Engine } from './engine/protocol.ts';

/** V8 collects garbage once buffers have grown by 64 MB, so a larger one tells it no more. */
const BALLAST_BYTES = { least: 2 ** 18, most: 2 ** 26 };

const registry = new FinalizationRegistry(({ engine, id }: { engine: Engine; id: number }) => engine.drop(id));

/**
 * The collector cannot see the wasm's memory, and would be in no hurry. So a session holds a buffer as large as its
 * model. Nothing touches that, so it takes no memory.
 */
const ballasts = new WeakMap<object, ArrayBuffer>();

export function freedWhenForgotten<T extends object>(session: T, engine: Engine, id: number, modelBytes: number): T {
  ballasts.set(session, new ArrayBuffer(Math.min(BALLAST_BYTES.least + modelBytes, BALLAST_BYTES.most)));
  registry.register(session, { engine, id }, session);
  return session;
}

export function unwatch(session: object): void {
  ballasts.delete(session);
  registry.unregister(session);
}
