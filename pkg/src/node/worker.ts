// The entry of Node's workers.

import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { parentPort } from 'node:worker_threads';
import type { Runtime } from '../engine/engine.ts';
import { service } from '../engine/service.ts';
import { readsOf } from './descriptor-reads.ts';
import { workerAt } from './link.ts';

const runtime: Runtime = {
  load: async (url) => WebAssembly.compile(await readFile(url)),
  nextTask: setImmediate,
  readsOf,
  cores: availableParallelism(),
  startWorker: workerAt(() => new URL(import.meta.url)),
};
parentPort?.on(
  'message',
  service(runtime, (reply, transfer) => parentPort?.postMessage(reply, transfer)),
);
