// Where each read is a trip to another process or machine, reads that lie close together share one.

import { invalid } from '../error.ts';

export interface WindowSizes {
  /** The least that is loaded at a time. */
  small: number;
  /** The most that is loaded beyond what a read asks for. Windows grow to this while reads go forward. */
  large: number;
  /** Reads still count as going forward if they skip this much, which costs about as much as a trip. */
  gap: number;
  /** How many large windows are started ahead. */
  ahead: number;
  /** How many bytes are kept. Windows that are yet to be read may take four times that. */
  kept: number;
}

interface Window {
  start: number;
  end: number;
  bytes: Promise<Uint8Array>;
  /** About how many of its bytes no read has asked for. */
  unread: number;
}

type Load = (start: number, end: number) => Promise<Uint8Array>;

/** Files have padding and headers that nobody reads. */
const isSpent = ({ start, end, unread }: Window) => unread <= (end - start) / 64;

export const totalLength = (pieces: Uint8Array[]) => pieces.reduce((sum, piece) => sum + piece.length, 0);

/** What `subarray` would give if the pieces were joined. */
export function partOf(pieces: Uint8Array[], offset: number, length: number): Uint8Array[] {
  const part = [];
  let from = offset;
  for (const piece of pieces) {
    if (from < piece.length && from + length > 0) part.push(piece.subarray(Math.max(from, 0), from + length));
    from -= piece.length;
  }
  return part;
}

export function fill<Target extends Uint8Array>(target: Target, pieces: Uint8Array[]): Target {
  if (totalLength(pieces) !== target.length) throw invalid('the file changed while it was read. Open it again.');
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
  /** The oldest comes first. */
  readonly #windows = new Set<Window>();
  #held = 0;
  /** The part of the file that the latest reads have gone through from front to back. */
  #streak = { start: 0, end: 0 };

  constructor(size: number, load: Load, sizes: WindowSizes) {
    this.size = size;
    this.#load = load;
    this.#sizes = sizes;
  }

  /** The range, which must lie inside the file, in one or more pieces. */
  async read(offset: number, length: number): Promise<Uint8Array[]> {
    const { small, large, ahead } = this.#sizes;
    const end = offset + length;
    const streak = this.#extendStreak(offset, end);
    const pieces: Uint8Array[] = [];
    for (let position = offset; position < end; ) {
      const window = this.#windowAt(position, Math.max(small, end - position, Math.min(2 * streak, large)));
      let next = window.end;
      for (let count = 1; count <= Math.min(ahead, streak / large) && next < this.size; count++) {
        next = this.#windowAt(next, large).end;
      }
      const piece = (await window.bytes).subarray(position - window.start, end - window.start);
      window.unread -= piece.length;
      pieces.push(piece);
      position = window.end;
    }
    return pieces;
  }

  async readJoined(offset: number, length: number): Promise<Uint8Array> {
    const pieces = await this.read(offset, length);
    return pieces.length === 1 ? (pieces[0] as Uint8Array) : fill(new Uint8Array(length), pieces);
  }

  /** Takes in bytes that were loaded in another way. */
  add(start: number, bytes: Uint8Array): void {
    this.#keep(start, start + bytes.length, Promise.resolve(bytes));
  }

  /** Gives how many bytes the streak had before this read. */
  #extendStreak(offset: number, end: number): number {
    const streak = this.#streak;
    const goesOn = offset >= streak.start && offset <= streak.end + this.#sizes.gap;
    this.#streak = goesOn ? { start: streak.start, end: Math.max(end, streak.end) } : { start: offset, end };
    return offset - this.#streak.start;
  }

  /** The window that holds a position. A new one stops short of what is loaded already, and closes small gaps to it. */
  #windowAt(position: number, length: number): Window {
    let before = Number.NEGATIVE_INFINITY;
    let after = Number.POSITIVE_INFINITY;
    for (const window of this.#windows) {
      if (window.start <= position && position < window.end) return window;
      if (window.start > position) after = Math.min(after, window.start);
      else before = Math.max(before, window.end);
    }
    const { gap } = this.#sizes;
    const start = after - before <= 2 * gap ? before : position;
    const end = after - (position + length) <= gap ? after : Math.min(position + length, this.size);
    return this.#keep(start, end, this.#load(start, end));
  }

  #keep(start: number, end: number, bytes: Promise<Uint8Array>): Window {
    // Nobody may ever wait for a window that is read ahead.
    bytes.catch(() => {});
    this.#held += end - start;
    this.#evict(this.#sizes.kept, isSpent);
    this.#evict(4 * this.#sizes.kept, () => true);
    const window = { start, end, bytes, unread: end - start };
    this.#windows.add(window);
    return window;
  }

  #evict(limit: number, mayGo: (window: Window) => boolean): void {
    for (const window of this.#windows) {
      if (this.#held <= limit) return;
      if (mayGo(window) && this.#windows.delete(window)) this.#held -= window.end - window.start;
    }
  }
}
