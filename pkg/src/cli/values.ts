import { cast, widened } from '../cast.ts';
import { elementsFrom, type Tensor } from '../tensor.ts';
import { toJson } from './terminal.ts';

type Value = number | bigint | string;

/** The first `limit` elements, with 16-bit floats decoded. */
export function valuesOf({ type, data }: Pick<Tensor, 'type' | 'data'>, limit = data.length): Value[] {
  const head = elementsFrom(data, 0, limit);
  const isHalf = type === 'float16' || type === 'bfloat16';
  return Array.from<Value>(isHalf ? cast({ type, data: head, dims: [head.length] }, 'float32').data : head);
}

/** The first few elements, as a line of text. */
export function preview(tensor: Tensor, count = 6): string {
  const short = (value: Value) =>
    tensor.type.includes('float') ? Number(value).toPrecision(5) : typeof value === 'string' ? toJson(value) : value;
  return [...valuesOf(widened(tensor), count).map(short), ...(tensor.size > count ? ['…'] : [])].join(', ');
}
