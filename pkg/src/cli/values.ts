import { cast, widened } from '../cast.ts';
import type { Tensor } from '../index.ts';

/** The first `limit` elements, with 16-bit floats decoded. */
export function valuesOf({ type, data }: Pick<Tensor, 'type' | 'data'>, limit?: number): (number | bigint)[] {
  const head = data.subarray(0, limit);
  const isHalf = type === 'float16' || type === 'bfloat16';
  return Array.from<number | bigint>(isHalf ? cast({ type, data: head, dims: [head.length] }, 'float32').data : head);
}

/** The first few elements, as a line of text. */
export function preview(tensor: Tensor, count = 6): string {
  const short = (value: number | bigint) => (tensor.type.includes('float') ? Number(value).toPrecision(5) : value);
  return [...valuesOf(widened(tensor), count).map(short), ...(tensor.size > count ? ['…'] : [])].join(', ');
}
