// Where each read is a trip to another process or machine, small reads share one, and large ones are started ahead.

import { invalid } from '../error.ts';

export interface WindowSizes {
  /** The least that is loaded at a time. */
  small: number;
  /** What is loaded at a time for large reads, and how many more such windows. Without it, only what they ask for. */
  large?: { bytes: number; ahead: number };
  /** How many bytes are kept. */
  kept: number;
}

interface Window {
  start: number;
  end: number;
  bytes: Promise<ArrayBuffer>;
}

type Load = (start: number, end: number) => Promise<ArrayBuffer>;

export function fill(target: Uint8Array, pieces: Uint8Array[]): Uint8Array {
  const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
  if (length !== target.length) throw invalid('the file changed while it was read. Open it again.');
  let filled = 0;
  for (const piece of pieces) {
    target.set(piece, filled);
    filled += piece.length;
  }
  return target;
}

export class WindowedReads {
  readonly size: number;
  readonly #load: Load;
  readonly #sizes: WindowSizes;
  /** The latest comes last. */
  #windows: Window[] = [];

  constructor(size: number, load: Load, sizes: WindowSizes) {
    this.size = size;
    this.#load = load;
    this.#sizes = sizes;
  }

  /** The range, which must lie inside the file, in one or more pieces. */
  async read(offset: number, length: number): Promise<Uint8Array[]> {
    const { small } = this.#sizes;
    const large = length > small / 4 ? this.#sizes.large : undefined;
    const pieces: Uint8Array[] = [];
    for (let position = offset; position < offset + length; ) {
      const { start, end, bytes } = this.load(position, large?.bytes ?? Math.max(small, offset + length - position));
      for (let count = 0, next = end; large && count < large.ahead && next < this.size; count++) {
        next = this.load(next, large.bytes).end;
      }
      pieces.push(new Uint8Array(await bytes).subarray(position - start, offset + length - start));
      position = end;
    }
    return pieces;
  }

  async readJoined(offset: number, length: number): Promise<Uint8Array> {
    const pieces = await this.read(offset, length);
    return pieces.length === 1 ? (pieces[0] as Uint8Array) : fill(new Uint8Array(length), pieces);
  }

  /** The window that holds a position. A new one starts there, and stops short of what is loaded already. */
  load(position: number, length: number, load = this.#load): Window {
    let window = this.#windows.find(({ start, end }) => start <= position && position < end);
    if (!window) {
      const later = this.#windows.map(({ start }) => start).filter((start) => start > position);
      const end = Math.min(position + length, this.size, ...later);
      window = { start: position, end, bytes: load(position, end) };
      // Nobody may ever wait for a window that is read ahead.
      window.bytes.catch(() => {});
    }
    this.#windows = [...this.#windows.filter((other) => other !== window), window];
    let held = this.#windows.reduce((sum, { start, end }) => sum + end - start, 0);
    while (held > this.#sizes.kept && this.#windows.length > 1) {
      const { start, end } = this.#windows.shift() as Window;
      held -= end - start;
    }
    return window;
  }
}
