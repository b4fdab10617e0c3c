import { constants } from 'node:buffer';
import { BlobReads } from '../engine/blob-reads.ts';
import { fill } from '../engine/windowed-reads.ts';
import { WorkerEngine } from '../engine/worker-engine.ts';
import type { Platform } from '../platform.ts';
import type { Reader } from '../source.ts';
import { readsOf } from './descriptor-reads.ts';
import { fileBeside, fileReader } from './file.ts';
import { locate, workerAt } from './link.ts';
import { runtime } from './runtime.ts';
import { spillToFile } from './spill.ts';

function pathOf(location: string | URL): string | URL {
  const text = String(location);
  return /^file:/i.test(text) && URL.canParse(text) ? new URL(text) : location;
}

/** A Blob of a file cannot go to a worker, so it is read here. */
function openBlob(blob: Blob): Reader {
  const reads = new BlobReads(blob);
  return { size: blob.size, read: (offset, length) => reads.readJoined(offset, length) };
}

const ADVICE = 'Check that it is installed. If you bundle for Node, leave the package lowtorch out of the bundle.';

export const platform: Platform = {
  worker: new WorkerEngine(
    workerAt(() => locate(new URL('./node-worker.mjs', import.meta.url), 'node-worker.mjs')),
    locate,
    runtime.nextTask,
    ADVICE,
  ),
  locate,
  hasWorkers: () => true,
  runtime,
  openBlob,
  readAll: async (file) => fill(new Uint8Array(file.size), await readsOf(file).read(0, file.size)),
  maxBlobBytes: constants.MAX_LENGTH,
  network: { isBrowser: false, heldBytes: 400e6, spill: spillToFile },
  files: {
    open: (path) => fileReader(pathOf(path)),
    openBeside: (model, parts) => fileBeside(pathOf(model), parts),
  },
};
