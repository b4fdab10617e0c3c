import { WorkerEngine } from '../engine/worker-engine.ts';
import type { Platform } from '../platform.ts';
import { blobReader } from '../source.ts';
import { locate, workerAt } from './link.ts';
import { runtime } from './runtime.ts';
import { spillToBlob } from './spill.ts';

const ADVICE = "Check that the file is deployed, and that the page's content security policy allows workers.";

export const platform: Platform = {
  // The script imports nothing, so a bundler has only to copy it, as it does with the wasm.
  worker: new WorkerEngine(
    workerAt(() => new URL('./worker.js', import.meta.url)),
    locate,
    runtime.nextTask,
    ADVICE,
  ),
  locate,
  // A service worker has none, nor has the background of an extension.
  hasWorkers: () => typeof Worker !== 'undefined',
  runtime,
  network: { isBrowser: true, heldBytes: 400e6, spill: spillToBlob },
  openBlob: blobReader,
  readAll: async (file) => new Uint8Array(await (file as Blob).arrayBuffer()),
  maxBlobBytes: Number.POSITIVE_INFINITY,
};
