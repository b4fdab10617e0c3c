import type { Chunk } from '../http/body.ts';
import { blobReader, type Reader } from '../source.ts';

const PART_BYTES = 2 ** 23;

/** A browser keeps Blobs in another process, and moves large ones to disk. */
export async function spillToBlob(chunks: AsyncIterable<Chunk>): Promise<Reader> {
  const parts: Blob[] = [];
  let loose: Chunk[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    loose.push(chunk);
    size += chunk.length;
    if (size < (parts.length + 1) * PART_BYTES) continue;
    parts.push(new Blob(loose));
    loose = [];
  }
  return blobReader(new Blob([...parts, ...loose]));
}
