import type { Tensor } from '../index.ts';

function fromHalf(bits: number, fractionBits: number): number {
  const maxExponent = 0x7fff >> fractionBits;
  const exponent = (bits & 0x7fff) >> fractionBits;
  const fraction = (bits % 2 ** fractionBits) / 2 ** fractionBits;
  const sign = bits & 0x8000 ? -1 : 1;
  if (exponent === maxExponent) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - (maxExponent >> 1));
}

/** The first `limit` elements, with 16-bit floats decoded. */
export function valuesOf({ type, data }: Pick<Tensor, 'type' | 'data'>, limit?: number): (number | bigint)[] {
  const values = Array.from<number | bigint>(data.subarray(0, limit));
  if (type !== 'float16' && type !== 'bfloat16') return values;
  return values.map((bits) => fromHalf(Number(bits), type === 'float16' ? 10 : 7));
}

/** The first few elements, as a line of text. */
export function preview(tensor: Tensor, count = 6): string {
  const short = (value: number | bigint) => (tensor.type.includes('float') ? Number(value).toPrecision(5) : value);
  return [...valuesOf(tensor, count).map(short), ...(tensor.size > count ? ['…'] : [])].join(', ');
}
