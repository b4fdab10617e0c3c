import { arrayOf, checkedTensor, Tensor, type TensorType } from './tensor.ts';

/** The 16-bit floats differ only in where the exponent ends. */
const FRACTION_BITS: Partial<Record<TensorType, number>> = { float16: 10, bfloat16: 7 };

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

function encoderOf(type: TensorType): (value: number | bigint) => number | bigint {
  const fractionBits = FRACTION_BITS[type];
  if (fractionBits) return (value) => toHalf(Number(value), fractionBits);
  if (type === 'bool') return (value) => (Number(value) === 0 ? 0 : 1);
  if (type.includes('float')) return Number;
  if (!type.endsWith('64')) return (value) => (typeof value === 'bigint' ? Number(BigInt.asIntN(32, value)) : value);
  return (value) => (typeof value === 'bigint' ? value : BigInt(Number.isFinite(value) ? Math.trunc(value) : 0));
}

/** A copy with another type. Floats round to the nearest. Integers drop any fraction, and wrap around. */
export function cast<T extends TensorType>(tensor: Pick<Tensor, 'type' | 'data' | 'dims'>, type: T): Tensor<T> {
  const { type: from, data, dims } = checkedTensor(tensor, 'the tensor to cast');
  const result = arrayOf(type, data.length);
  const elements = result as { [index: number]: number | bigint };
  const [fractionBits, encode] = [FRACTION_BITS[from], encoderOf(type)];
  for (let index = 0; index < data.length; index++) {
    const held = data[index] as number;
    elements[index] = encode(fractionBits ? fromHalf(held, fractionBits) : from === 'bool' ? Math.sign(held) : held);
  }
  return new Tensor(type, result, dims);
}
