// Numbers, and the elements that hold them in each type's array.

import type { DType } from './generated/types.js';

/** The 16-bit floats differ only in where the exponent ends. */
const FRACTION_BITS: Partial<Record<DType, number>> = { float16: 10, bfloat16: 7 };

function fromHalf(bits: number, fractionBits: number): number {
  const maxExponent = 0x7fff >> fractionBits;
  const exponent = (bits & 0x7fff) >> fractionBits;
  const fraction = (bits % 2 ** fractionBits) / 2 ** fractionBits;
  const sign = bits & 0x8000 ? -1 : 1;
  if (exponent === maxExponent) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - (maxExponent >> 1));
}

/** The nearest, and the even one of two. */
function toHalf(value: number, fractionBits: number): number {
  if (Number.isNaN(value)) return 0x7fff;
  const maxExponent = 0x7fff >> fractionBits;
  const bias = maxExponent >> 1;
  const magnitude = Math.min(Math.abs(value), 2 ** (bias + 1));
  const exponent = Math.max(Math.floor(Math.log2(magnitude)), 1 - bias);
  const steps = magnitude * 2 ** (fractionBits - exponent);
  const rounded = steps % 1 === 0.5 ? 2 * Math.round(steps / 2) : Math.round(steps);
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  // The leading one of `rounded` adds to the exponent, as does a carry.
  return sign | (((exponent + bias - 1) << fractionBits) + rounded);
}

export function encoderOf(type: DType): (value: number | bigint) => number | bigint {
  const fractionBits = FRACTION_BITS[type];
  if (fractionBits) return (value) => toHalf(Number(value), fractionBits);
  if (type === 'bool') return (value) => (Number(value) === 0 ? 0 : 1);
  if (type.includes('float')) return Number;
  if (!type.endsWith('64')) return (value) => (typeof value === 'bigint' ? Number(BigInt.asIntN(32, value)) : value);
  return (value) => (typeof value === 'bigint' ? value : BigInt(Number.isFinite(value) ? Math.trunc(value) : 0));
}

export function decoderOf(type: DType): (held: number) => number {
  const fractionBits = FRACTION_BITS[type];
  if (fractionBits) return (bits) => fromHalf(bits, fractionBits);
  return type === 'bool' ? Math.sign : (held) => held;
}
