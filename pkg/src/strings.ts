// The data of string tensors, which is a plain array. It crosses to the wasm as src/tensor/strings.rs describes: each
// string in UTF-8, after its length in bytes.
import { describe, invalid } from './error.ts';

const LENGTH_BYTES = 4;
/** It keeps the place of a length. */
const GAP = '\0'.repeat(LENGTH_BYTES);

export function checkedStrings(data: unknown): string[] {
  if (!Array.isArray(data)) throw invalid(`the data of a string tensor must be an array, but is ${describe(data)}.`);
  const wrong = data.findIndex((value) => typeof value !== 'string');
  if (wrong >= 0) throw invalid(`data[${wrong}] of a string tensor must be a string, but is ${describe(data[wrong])}.`);
  return data;
}

/** The bytes that it takes in UTF-8. Half a surrogate pair takes three, as the character that replaces it does. */
function encodedLength(text: string): number {
  let length = 0;
  for (let index = 0; index < text.length; index++) {
    const point = text.codePointAt(index) ?? 0;
    if (point < 0x80) length += 1;
    else if (point < 0x800) length += 2;
    else if (point < 0x10000) length += 3;
    else {
      length += 4;
      index++;
    }
  }
  return length;
}

export function packStrings(strings: readonly string[]): Uint8Array<ArrayBuffer> {
  // A call to the encoder costs more than a short string does, so all go through it at once.
  const bytes = new TextEncoder().encode(['', ...strings].join(GAP));
  const fields = new DataView(bytes.buffer);
  let end = 0;
  for (const text of strings) {
    const length = encodedLength(text);
    fields.setUint32(end, length, true);
    end += LENGTH_BYTES + length;
  }
  return bytes;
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
