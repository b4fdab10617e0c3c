import { describe, invalid, reasonOf } from './error.ts';

/** A file. A string is a URL, and in Node may also be a path. */
export type Source = Uint8Array | ArrayBuffer | Blob | URL | string;

/** Random access to a file. */
export interface Reader {
  size: number;
  /** The bytes are good until the next read. A Blob is left whole for the engine to read, off the main thread. */
  read(offset: number, length: number): Uint8Array | Blob;
  close?(): Promise<void>;
}

function blobReader(blob: Blob): Reader {
  return { size: blob.size, read: () => blob };
}

export function memoryReader(source: unknown, what: string): Reader {
  if (source instanceof Blob) return blobReader(source);
  const isBuffer = /ArrayBuffer]$/.test(Object.prototype.toString.call(source));
  if (!isBuffer && !ArrayBuffer.isView(source)) {
    throw invalid(
      `${what} must be a Uint8Array, an ArrayBuffer, a Blob, a URL or a string, but is ${describe(source)}.`,
    );
  }
  const memory = source as ArrayBuffer | ArrayBufferView;
  const [buffer, start] = ArrayBuffer.isView(memory) ? [memory.buffer, memory.byteOffset] : [memory, 0];
  const size = memory.byteLength;
  const read = (offset: number, length: number) => {
    if (memory.byteLength < size) throw invalid(`${what} was transferred while in use. Keep it until the call ends.`);
    return new Uint8Array(buffer, start + offset, length);
  };
  return { size, read };
}

export function fetchBeside(model: string | URL, parts: string[], signal: AbortSignal | undefined): Promise<Reader> {
  const path = `./${parts.map(encodeURIComponent).join('/')}`;
  return fetchReader(new URL(path, new URL(model, globalThis.location?.href)), signal);
}

export async function fetchReader(url: string | URL, signal: AbortSignal | undefined): Promise<Reader> {
  try {
    const response = await fetch(url, { signal });
    if (response.ok) return blobReader(await response.blob());
    await response.body?.cancel();
    throw new Error(`the server answered ${response.status} ${response.statusText}`.trim());
  } catch (cause) {
    signal?.throwIfAborted();
    const advice = 'Check the address and, in a browser, that the server allows this origin (CORS).';
    throw invalid(`could not fetch ${String(url).slice(0, 300)}: ${reasonOf(cause)}. ${advice}`, { cause });
  }
}
