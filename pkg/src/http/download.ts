// Takes in a whole file, and keeps it for reading.

import { partOf } from '../engine/windowed-reads.ts';
import { LEAST_ANSWER_BYTES, type Opening, type Reader } from '../source.ts';
import type { Chunk } from './body.ts';

const MIN_PROGRESS_STEP = 2 ** 16;

/** What differs between browsers and Node. */
export interface Network {
  isBrowser: boolean;
  /** So many bytes of one call's downloads stay in memory. */
  heldBytes: number;
  /** Keeps a download outside the memory of this thread. */
  spill(chunks: AsyncIterable<Chunk>): Promise<Reader>;
}

/** The `declared` length may be missing, or be that of the compressed bytes. */
async function* reported(chunks: AsyncIterable<Chunk>, declared: number, { onProgress }: Opening) {
  let done = 0;
  let last = 0;
  for await (const chunk of chunks) {
    done += chunk.length;
    if (done - last >= Math.max(declared / 200, MIN_PROGRESS_STEP)) {
      last = done;
      onProgress?.({ stage: 'reading', done, total: Math.max(declared, done) });
    }
    yield chunk;
  }
  onProgress?.({ stage: 'reading', done, total: done });
}

/** The chunks stay as they came, since joining them would touch as much memory again. */
function chunkReader(chunks: Chunk[]): Reader {
  const starts = [0];
  for (const { length } of chunks) starts.push((starts.at(-1) as number) + length);
  const startOf = (index: number) => starts[index] as number;
  function indexOf(position: number): number {
    let [low, high] = [0, chunks.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (startOf(middle) <= position) low = middle;
      else high = middle;
    }
    return low;
  }
  function read(offset: number, length: number): Uint8Array[] {
    const generous = Math.max(length, LEAST_ANSWER_BYTES);
    const first = indexOf(offset);
    return partOf(chunks.slice(first, indexOf(offset + generous) + 1), offset - startOf(first), generous);
  }
  return { size: startOf(chunks.length), read };
}

async function* continued(held: Chunk[], rest: AsyncIterable<Chunk>): AsyncGenerator<Chunk> {
  held.reverse();
  while (held.length > 0) yield held.pop() as Chunk;
  yield* rest;
}

export async function download(body: AsyncIterable<Chunk>, declared: number, opening: Opening, network: Network) {
  const chunks = reported(body, declared, opening);
  const room = network.heldBytes - opening.held.bytes;
  const held: Chunk[] = [];
  let size = 0;
  while (Math.max(size, declared) <= room) {
    const { value } = await chunks.next();
    if (!value) {
      opening.held.bytes += size;
      return chunkReader(held);
    }
    held.push(value);
    size += value.length;
  }
  return network.spill(continued(held, chunks));
}
