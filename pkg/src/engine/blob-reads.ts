import { invalid, reasonOf } from '../error.ts';
import { WindowedReads } from './windowed-reads.ts';

function unreadable(cause: unknown): never {
  throw invalid(`could not read the file: ${reasonOf(cause)}. If it was changed or moved, open it again.`);
}

export class BlobReads extends WindowedReads {
  constructor(blob: Blob) {
    const load = async (start: number, end: number) =>
      new Uint8Array(await blob.slice(start, end).arrayBuffer().catch(unreadable));
    super(blob.size, load, { small: 2 ** 18, large: 2 ** 22, gap: 2 ** 18, ahead: 1, kept: 2 ** 23 });
  }
}
