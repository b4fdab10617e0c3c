import type { Answer } from './engine/protocol.ts';
import { describe, invalid } from './error.ts';
import type { Progress } from './generated/types.js';

/** A file. A string is a URL, and in Node may also be a path. */
export type Source = Uint8Array | ArrayBufferLike | Blob | URL | string | Request | Response;

/** What lowtorch needs of `fetch`. The headers are a plain object. */
export type Fetch = (url: string, init: RequestInit & { headers: Record<string, string> }) => Promise<Response>;

/** What a file is opened for. */
export interface Opening {
  /** How much of it will be read, which decides how a URL is fetched. */
  needs: 'parts' | 'all' | 'repeatedly';
  fetch?: Fetch;
  /** How many downloaded bytes the call holds in memory, over all its files. */
  held: { bytes: number };
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
}

/** Random access to a file. */
export interface Reader {
  size: number;
  /** The bytes are good until the next read. Where it can, it leaves the whole file for the engine to read. */
  read(offset: number, length: number): Answer | Promise<Answer>;
  close?(): Promise<void>;
  /** Whether reading it, or opening it again, makes requests. */
  isRemote?: boolean;
}

/** A file in memory answers a read with at least so much, since each trip to the worker costs more than copying that. */
export const LEAST_ANSWER_BYTES = 2 ** 16;

export function blobReader(blob: Blob): Reader {
  return { size: blob.size, read: () => blob };
}

/** The tag also holds for the classes of another realm, or of a library such as undici. */
const hasTag = (value: unknown, tag: string) => Object.prototype.toString.call(value) === `[object ${tag}]`;

export const isRequest = (value: unknown): value is Request => hasTag(value, 'Request');
export const isResponse = (value: unknown): value is Response => hasTag(value, 'Response');

/** Where a file is, for the sources that tell. */
export function locationOf(source: unknown): string | URL | Request | undefined {
  if (typeof source === 'string' || source instanceof URL || isRequest(source)) return source;
  return (isResponse(source) && source.url) || undefined;
}

/** Only these schemes, since `C:\model.pt2` and `epoch:3.pt2` parse as URLs too. */
export const isUrl = (location: string | URL | Request) =>
  isRequest(location) || /^(https?|data|blob):/i.test(String(location));

const isBuffer = (value: unknown): value is ArrayBufferLike =>
  /ArrayBuffer]$/.test(Object.prototype.toString.call(value));

export function partOfBuffer(buffer: unknown, offset: number, length?: number): Uint8Array {
  if (!isBuffer(buffer)) throw invalid(`an offset goes with an ArrayBuffer, but the model is ${describe(buffer)}.`);
  const size = length ?? buffer.byteLength - offset;
  if (
    ![offset, size].every((count) => Number.isSafeInteger(count) && count >= 0) ||
    offset + size > buffer.byteLength
  ) {
    const part = `the offset ${offset} and the length ${describe(size)}`;
    throw invalid(`${part} must mark a part of the buffer, which has ${buffer.byteLength} bytes.`);
  }
  return new Uint8Array(buffer, offset, size);
}

export function memoryReader(source: unknown, what: string): Reader {
  if (!isBuffer(source) && !ArrayBuffer.isView(source)) {
    throw invalid(
      `${what} must be a Uint8Array, an ArrayBuffer, a Blob, a URL, a string, a Request or a Response, but is ${describe(source)}.`,
    );
  }
  const memory = source as ArrayBuffer | ArrayBufferView;
  const [buffer, start] = ArrayBuffer.isView(memory) ? [memory.buffer, memory.byteOffset] : [memory, 0];
  const size = memory.byteLength;
  const read = (offset: number, length: number) => {
    if (memory.byteLength < size) throw invalid(`${what} was transferred while in use. Keep it until the call ends.`);
    const generous = Math.max(length, Math.min(LEAST_ANSWER_BYTES, size - offset));
    return [new Uint8Array(buffer, start + offset, generous)];
  };
  return { size, read };
}
