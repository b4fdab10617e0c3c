// The types of 8 bits and fewer in which quantised models keep values. Elements of under 8 bits share a byte, the
// first in its lowest bits, as in ONNX.

import { LowtorchError } from './error.ts';
import type { DType } from './generated/types.js';

/** A float of so many bits in all and in its fraction. `special` gives the values that are not numbers. */
function minifloat(bits: number, fractionBits: number, bias: number, special: (code: number) => number | undefined) {
  const signBit = 1 << (bits - 1);
  return (code: number) => {
    const exponent = (code % signBit) >> fractionBits;
    const fraction = (code % 2 ** fractionBits) / 2 ** fractionBits;
    const magnitude = special(code) ?? (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - bias);
    return code & signBit ? -magnitude : magnitude;
  };
}

const nanForAllOnes = (code: number) => (code % 128 === 127 ? Number.NaN : undefined);
const nanForMinusZero = (code: number) => (code === 128 ? Number.NaN : undefined);
const asInIeee = (code: number) => [Number.POSITIVE_INFINITY, Number.NaN, Number.NaN, Number.NaN][(code % 128) - 124];

const FORMATS = {
  uint4: { bits: 4, wide: 'uint8', decode: (code: number) => code },
  int4: { bits: 4, wide: 'int8', decode: (code: number) => (code ^ 8) - 8 },
  uint2: { bits: 2, wide: 'uint8', decode: (code: number) => code },
  int2: { bits: 2, wide: 'int8', decode: (code: number) => (code ^ 2) - 2 },
  float8e4m3fn: { bits: 8, wide: 'float32', decode: minifloat(8, 3, 7, nanForAllOnes) },
  float8e4m3fnuz: { bits: 8, wide: 'float32', decode: minifloat(8, 3, 8, nanForMinusZero) },
  float8e5m2: { bits: 8, wide: 'float32', decode: minifloat(8, 2, 15, asInIeee) },
  float8e5m2fnuz: { bits: 8, wide: 'float32', decode: minifloat(8, 2, 16, nanForMinusZero) },
  float4e2m1: { bits: 4, wide: 'float32', decode: minifloat(4, 1, 1, () => undefined) },
} as const;

export type StorageType = keyof typeof FORMATS;

export const isForStorage = (type: DType): type is StorageType => Object.hasOwn(FORMATS, type);

/** How many elements share one item of a tensor's array. */
export const elementsPerItem = (type: DType) => (isForStorage(type) ? 8 / FORMATS[type].bits : 1);

/** The smallest ordinary type that holds every value of `type`. */
export const wideTypeOf = (type: StorageType) => FORMATS[type].wide;

export function unpack(type: StorageType, bytes: Uint8Array, count: number): Float32Array {
  const { bits, decode } = FORMATS[type];
  const perByte = 8 / bits;
  const codeAt = (index: number) => (bytes[Math.floor(index / perByte)] as number) >> ((index % perByte) * bits);
  return new Float32Array(count).map((_, index) => decode(codeAt(index) % 2 ** bits));
}

/** `integers` wrap around. */
export function pack(type: StorageType, integers: Uint8Array): Uint8Array {
  const { bits, wide } = FORMATS[type];
  if (wide === 'float32') {
    const advice = 'Give their bits, as in new Tensor(type, Uint8Array.of(…), dims), or cast them in the model';
    throw new LowtorchError('UNSUPPORTED', `numbers are not rounded to ${type} outside a model. ${advice}.`);
  }
  const perByte = 8 / bits;
  const bytes = new Uint8Array(Math.ceil(integers.length / perByte));
  for (const [index, integer] of integers.entries()) {
    const at = Math.floor(index / perByte);
    bytes[at] = (bytes[at] as number) | ((integer % 2 ** bits) << ((index % perByte) * bits));
  }
  return bytes;
}
