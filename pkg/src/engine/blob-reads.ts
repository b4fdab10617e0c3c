// Each read of a Blob is a trip to another process. So small reads share one, and large ones are started ahead.

import { invalid, reasonOf } from '../error.ts';

const SMALL_WINDOW = 2 ** 18;
const LARGE_WINDOW = 2 ** 22;
const MAX_WINDOWS = 6;

interface Window {
  start: number;
  end: number;
  bytes: Promise<ArrayBuffer>;
}

export class BlobReads {
  readonly #blob: Blob;
  /** The latest comes last. */
  #windows: Window[] = [];

  constructor(blob: Blob) {
    this.#blob = blob;
  }

  get size(): number {
    return this.#blob.size;
  }

  /** The range, which must lie inside the Blob, in one or more pieces. */
  async read(offset: number, length: number): Promise<Uint8Array[]> {
    const [pieces, isLarge] = [[] as Uint8Array[], length > SMALL_WINDOW / 4];
    for (let position = offset; position < offset + length; ) {
      const { start, end, bytes } = this.#windowAt(position, isLarge ? LARGE_WINDOW : SMALL_WINDOW);
      if (isLarge && end < this.size) this.#windowAt(end, LARGE_WINDOW);
      const buffer = await bytes.catch((cause) => {
        throw invalid(`could not read the file: ${reasonOf(cause)}. If it was changed or moved, open it again.`);
      });
      pieces.push(new Uint8Array(buffer).subarray(position - start, offset + length - start));
      position = end;
    }
    return pieces;
  }

  #windowAt(position: number, length: number): Window {
    const end = Math.min(position + length, this.size);
    const window = this.#windows.find((known) => known.start <= position && position < known.end) ?? {
      start: position,
      end,
      bytes: this.#blob.slice(position, end).arrayBuffer(),
    };
    // Nobody may ever wait for a window that is read ahead.
    window.bytes.catch(() => {});
    this.#windows = [...this.#windows.filter((other) => other !== window), window].slice(-MAX_WINDOWS);
    return window;
  }
}
