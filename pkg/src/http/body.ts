// Reads the bodies of answers, and asks for the rest where one ends early.

import type { RemoteFile } from './remote-file.ts';
import { contentRangeOf, discard, isCompressed } from './responses.ts';

export type Chunk = Uint8Array<ArrayBuffer>;

/** A connection can die without a sign. */
const MAX_SILENCE_MILLISECONDS = 60_000;

export async function* chunksOf(response: Response): AsyncGenerator<Chunk> {
  const body = response.body?.getReader();
  if (!body) return;
  let isSilent = false;
  const giveUp = () => {
    isSilent = true;
    body.cancel().catch(() => {});
  };
  try {
    for (;;) {
      const timer = setTimeout(giveUp, MAX_SILENCE_MILLISECONDS);
      const { value } = await body.read().finally(() => clearTimeout(timer));
      if (isSilent) throw new Error('nothing arrived for a minute');
      if (!value) return;
      yield value;
    }
  } finally {
    body.cancel().catch(() => {});
  }
}

export interface Span {
  start: number;
  /** Without it, the span ends with the file. */
  end?: number;
  /** The file is known to reach this far. */
  least: number;
}

export const rangeOf = (start: number, end?: number) => `${start}-${end === undefined ? '' : end - 1}`;

/** Each byte of a span once, from `first` and as many more answers as it takes. */
export async function* bytesOf(file: RemoteFile, first: Response, span: Span): AsyncGenerator<Chunk> {
  const { end = Infinity } = span;
  const retries = file.newRetries();
  let { start: position, least } = span;
  for (let response = first; ; ) {
    const isPart = response.status === 206;
    const stated = contentRangeOf(response);
    const before = position;
    let at = isPart ? (stated.start ?? position) : 0;
    if (response.status === 416 || at > position) {
      discard(response);
      // The connection may have broken after the last byte.
      if (response !== first && position >= least) return;
      throw file.changed();
    }
    least = Math.min(end, stated.size ?? least);
    try {
      for await (const chunk of chunksOf(response)) {
        const fresh = chunk.subarray(Math.max(position - at, 0), Math.max(end - at, 0));
        at += chunk.length;
        position += fresh.length;
        if (fresh.length > 0) yield fresh;
        if (at > end) return;
      }
      if (!isPart || position >= least) return;
      if (position === before) throw new Error('the server sent no bytes');
      retries.reset();
    } catch (cause) {
      if (position === end) return;
      if (position > before) retries.reset();
      await file.recover(cause, retries);
    }
    // A compressed download can only start again, and skip what it has.
    const isWhole = isCompressed(first) || (position === 0 && span.end === undefined);
    response = await file.request(isWhole ? undefined : rangeOf(position, span.end), retries);
  }
}
