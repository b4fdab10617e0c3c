import type { Runtime } from './engine/engine.ts';
import type { OpenFile } from './engine/protocol.ts';
import type { WorkerEngine } from './engine/worker-engine.ts';
import type { Opening, Reader } from './source.ts';

/** What differs between browsers and Node. The build points `#platform` at one of the two. */
export interface Platform {
  worker: WorkerEngine;
  /** For an engine on the calling thread. */
  runtime: Runtime;
  open(location: string | URL, opening: Opening): Promise<Reader>;
  /** Opens a file in the folder of another, or below it. */
  openBeside(model: string | URL, parts: string[], opening: Opening): Promise<Reader>;
  openBlob(blob: Blob): Reader;
  readAll(file: Blob | OpenFile): Promise<Uint8Array>;
  maxBlobBytes: number;
}
