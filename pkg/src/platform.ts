import type { Runtime } from './engine/engine.ts';
import type { OpenFile } from './engine/protocol.ts';
import type { Locate } from './engine/variant.ts';
import type { WorkerEngine } from './engine/worker-engine.ts';
import type { Network } from './http/download.ts';
import type { Reader } from './source.ts';

/** What differs between browsers and Node. The build points `#platform` at one of the two. */
export interface Platform {
  worker: WorkerEngine;
  hasWorkers(): boolean;
  locate: Locate;
  /** For an engine on the calling thread. */
  runtime: Runtime;
  network: Network;
  /** Where a string may be a path. */
  files?: {
    open(path: string | URL): Promise<Reader>;
    /** Opens a file in the folder of another, or below it. */
    openBeside(model: string | URL, parts: string[]): Promise<Reader>;
  };
  openBlob(blob: Blob): Reader;
  readAll(file: Blob | OpenFile): Promise<Uint8Array>;
  maxBlobBytes: number;
}
