// The header of a .npy file, as numpy.lib.format defines it.

import { describe, invalid, LowtorchError } from '../error.ts';
import type { StorageType } from '../storage-types.ts';
import type { TensorType } from '../tensor.ts';
import { damaged, fieldsOf, startsWith } from './bytes.ts';
import { CODE_POINT_BYTES } from './unicode.ts';

export const NPY_MAGIC = '\x93NUMPY';
const ALIGNMENT = 64;
const MAX_AXES = 64;
/** Only a structured type makes a longer header, and its start gives it away. */
const MAX_TEXT = 10_000;

/** A code is a kind and a number of bytes. */
const CODES: Record<Exclude<TensorType, StorageType | 'bfloat16'>, string> = {
  bool: 'b1',
  uint8: 'u1',
  int8: 'i1',
  uint16: 'u2',
  int16: 'i2',
  uint32: 'u4',
  int32: 'i4',
  uint64: 'u8',
  int64: 'i8',
  float16: 'f2',
  float32: 'f4',
  float64: 'f8',
  string: 'U4',
};
export type NumpyType = keyof typeof CODES;

const OTHER_KINDS: Record<string, string> = {
  O: 'Python objects',
  S: 'strings of bytes',
  M: 'dates',
  m: 'durations',
  V: 'raw records',
};

export interface Header {
  type: NumpyType;
  /** The bytes of one number, of one part of a complex one, or of one code point. */
  width: number;
  /** How many of those an element has. */
  parts: number;
  isComplex: boolean;
  isBigEndian: boolean;
  isFortran: boolean;
  shape: number[];
  /** Where the values start. */
  end: number;
}

const unsupported = (what: string) =>
  new LowtorchError('UNSUPPORTED', `the array holds ${what}. Save plain numbers, as array.astype("float32") gives.`);

function parseType(descr: string) {
  const [, order, kind = '', bytes] = /^([<>|=]?)([a-zA-Z])(\d*)/.exec(descr) ?? [];
  const isComplex = kind === 'c';
  const parts = kind === 'U' ? Number(bytes) : isComplex ? 2 : 1;
  const width = kind === 'U' && parts > 0 ? CODE_POINT_BYTES : Number(bytes) / parts;
  const code = `${isComplex ? 'f' : kind}${width}`;
  const type = (Object.keys(CODES) as NumpyType[]).find((type) => CODES[type] === code);
  if (!type) throw unsupported(OTHER_KINDS[kind] ?? `values of the type ${describe(descr)}`);
  return { type, width, parts, isComplex, isBigEndian: order === '>' };
}

function parseShape(tuple: string): number[] {
  // Python 2 wrote an L after long integers.
  const sizes = tuple.match(/[^\s,]+/g)?.map((size) => (/^\d+L?$/.test(size) ? Number.parseInt(size, 10) : -1)) ?? [];
  if (sizes.length <= MAX_AXES && sizes.every((size) => Number.isSafeInteger(size) && size >= 0)) return sizes;
  throw damaged(`the array has the impossible shape ${describe(tuple)}`);
}

export function readHeader(bytes: Uint8Array): Header {
  if (startsWith(bytes, 'PK')) throw invalid('this is a zip file, and not a .npy file. Read it as a .npz file.');
  if (!startsWith(bytes, NPY_MAGIC)) throw invalid('this is not a .npy file. Write one with numpy.save.');
  const cutOff = () => damaged('the .npy file is cut off in its header');
  if (bytes.length < 12) throw cutOff();
  const version = bytes[6] as number;
  if (version < 1 || version > 3) {
    throw new LowtorchError('UNSUPPORTED', `the .npy file has the format version ${version}. Save it as 1, 2 or 3.`);
  }
  const start = version === 1 ? 10 : 12;
  const end = start + (version === 1 ? fieldsOf(bytes).getUint16(8, true) : fieldsOf(bytes).getUint32(8, true));
  if (end > bytes.length) throw cutOff();

  const text = new TextDecoder().decode(bytes.slice(start, Math.min(end, start + MAX_TEXT)));
  const field = (key: string, value: RegExp) => new RegExp(`['"]${key}['"]\\s*:\\s*${value.source}`).exec(text)?.[1];
  if (field('descr', /([[(])/)) throw unsupported('structured records');
  const descr = field('descr', /['"]([^'"]*)['"]/);
  const fortran = field('fortran_order', /(True|False)/);
  const shape = field('shape', /\(([^)]*)\)/);
  if (!descr || !fortran || shape === undefined) throw damaged('the header of the .npy file describes no array');
  return { ...parseType(descr), isFortran: fortran === 'True', shape: parseShape(shape), end };
}

/** Each string has room for `codePoints`. */
export function writeHeader(type: NumpyType, dims: readonly number[], codePoints?: number): Uint8Array {
  if (dims.length > MAX_AXES) throw invalid(`NumPy takes up to ${MAX_AXES} axes, but the tensor has ${dims.length}.`);
  const descr = codePoints ? `<U${codePoints}` : (CODES[type].endsWith('1') ? '|' : '<') + CODES[type];
  const shape = dims.length === 1 ? `${dims[0]},` : dims.join(', ');
  const dict = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${shape}), }`;
  const length = Math.ceil((10 + dict.length + 1) / ALIGNMENT) * ALIGNMENT - 10;
  const start = NPY_MAGIC + String.fromCharCode(1, 0, length & 0xff, length >> 8);
  return Uint8Array.from(`${start}${dict.padEnd(length - 1)}\n`, (letter) => letter.charCodeAt(0));
}
