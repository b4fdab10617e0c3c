import { readSync } from 'node:fs';
import { BlobReads } from '../engine/blob-reads.ts';
import type { OpenFile, Reads } from '../engine/protocol.ts';
import { invalid, reasonOf } from '../error.ts';

export const unreadable = (path: string | URL, cause: unknown) =>
  invalid(`could not read ${path}: ${reasonOf(cause)}. Check the path.`, { cause });

/** Reads of a few megabytes take less time than a trip to Node's thread pool and back. */
function descriptorReads({ descriptor, size, path }: OpenFile): Reads {
  // Reused, since fresh memory costs a page fault for every 4 kB.
  let scratch = new Uint8Array();
  async function read(offset: number, length: number): Promise<Uint8Array[]> {
    let filled = 0;
    try {
      if (scratch.length < length) scratch = new Uint8Array(length);
      for (let count = 1; filled < length && count > 0; filled += count) {
        count = readSync(descriptor, scratch, filled, Math.min(length - filled, 2 ** 30), offset + filled);
      }
    } catch (cause) {
      throw unreadable(path, cause);
    }
    return [scratch.subarray(0, filled)];
  }
  return { size, read };
}

export const readsOf = (file: Blob | OpenFile) => (file instanceof Blob ? new BlobReads(file) : descriptorReads(file));
