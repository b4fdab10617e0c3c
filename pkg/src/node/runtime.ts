import { readFile } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import type { Runtime } from '../engine/engine.ts';
import { readsOf } from './descriptor-reads.ts';

export const runtime: Runtime = {
  load: async (url) => WebAssembly.compile(await readFile(url)),
  nextTask: setImmediate,
  readsOf,
};
