// The data of string tensors, which is a plain array. It crosses to the wasm as src/tensor/strings.rs describes: each
// string in UTF-8, after its length in bytes.
import { describe, invalid } from './error.ts';

const LENGTH_BYTES = 4;
/** UTF-8 needs at most so many bytes for each UTF-16 unit. */
const BYTES_PER_UNIT = 3;

export function checkedStrings(data: unknown): string[] {
  if (!Array.isArray(data)) throw invalid(`the data of a string tensor must be an array, but is ${describe(data)}.`);
  const wrong = data.findIndex((value) => typeof value !== 'string');
  if (wrong >= 0) throw invalid(`data[${wrong}] of a string tensor must be a string, but is ${describe(data[wrong])}.`);
  return data;
}

export function packStrings(strings: readonly string[]): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(strings.reduce((size, text) => size + LENGTH_BYTES + BYTES_PER_UNIT * text.length, 0));
  const fields = new DataView(bytes.buffer);
  const encoder = new TextEncoder();
  let end = 0;
  for (const text of strings) {
    const { written } = encoder.encodeInto(text, bytes.subarray(end + LENGTH_BYTES));
    fields.setUint32(end, written, true);
    end += LENGTH_BYTES + written;
  }
  return bytes.subarray(0, end);
}

export function unpackStrings(bytes: Uint8Array): string[] {
  const fields = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  const strings = [];
  for (let end = 0; end < bytes.length; ) {
    const start = end + LENGTH_BYTES;
    end = start + fields.getUint32(end, true);
    strings.push(decoder.decode(bytes.subarray(start, end)));
  }
  return strings;
}
