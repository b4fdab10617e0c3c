import { describe, invalid, LowtorchError } from '../error.ts';

export type Bytes = Uint8Array | ArrayBuffer;

export function viewOf(bytes: Bytes): Uint8Array {
  if (ArrayBuffer.isView(bytes)) return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (Object.prototype.toString.call(bytes) === '[object ArrayBuffer]') return new Uint8Array(bytes);
  throw invalid(`a NumPy file must be a Uint8Array or an ArrayBuffer, but is ${describe(bytes)}.`);
}

export const fieldsOf = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

export const startsWith = (bytes: Uint8Array, magic: string) =>
  String.fromCharCode(...bytes.subarray(0, magic.length)) === magic;

export const damaged = (what: string) => new LowtorchError('DAMAGED', `${what}. Save or copy the file again.`);

/** Browsers make no array of 2 GiB. */
export function checkSize(bytes: number, what: string): void {
  if (bytes < 2 ** 31) return;
  throw new LowtorchError('LIMIT', `${what} would take ${bytes} bytes, and the limit is 2 GiB. Save smaller arrays.`);
}
