import { cast, type ValueInfo } from 'lowtorch';
import type { Role } from '../inputs/roles.ts';
import { checkedCount, isFloat, type PlainTensor } from '../tensors.ts';
import { numbersOf, rangeOf } from './numbers.ts';

interface Request {
  input: ValueInfo;
  role?: Role;
  dims: number[];
  example: PlainTensor;
}

const normal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
const between = (min: number, max: number) => () => min + Math.floor(Math.random() * (max - min + 1));

function generatorOf({ input, role, dims, example }: Request): (index: number) => number {
  const { min, max } = example.data.length > 0 ? rangeOf(numbersOf(example)) : { min: 0, max: 1 };
  // The highest value lets everything through, whether the mask is multiplied or added.
  if (role === 'mask') return () => max;
  if (isFloat(input.type)) return normal;
  if (role === 'segment') return () => 0;
  if (role === 'position') return (index) => index % (dims.at(-1) ?? 1);
  if (input.type === 'bool') return between(0, 1);
  if (input.type === 'uint8') return between(0, 255);
  // Only ids up to the example's are known to be in the model's tables. A lone integer is more likely a size.
  return between(min === max && example.data.length > 1 ? Math.min(min, 0) : min, max);
}

export function randomTensor(request: Request): PlainTensor {
  const { input, dims } = request;
  if (input.type === 'string')
    return { type: 'string', data: Array(checkedCount(dims)).fill('') as PlainTensor['data'], dims };
  const generate = generatorOf(request);
  const data = new Float64Array(checkedCount(dims)).map((_, index) => generate(index));
  return cast({ type: 'float64', data, dims }, input.type);
}

/** Stands in for an example at other sizes. A constant one stays constant. `how` ends a sentence about it. */
export function resizedExample(request: Request): { tensor: PlainTensor; how: string } {
  const { input, role, dims, example } = request;
  const values = input.type === 'string' ? [] : numbersOf(example);
  const [first] = values;
  if (first === undefined || !values.every((value) => value === first)) {
    const isPlain = role === 'mask' || role === 'segment' || role === 'position' || input.type === 'string';
    return { tensor: randomTensor(request), how: `got ${isPlain ? 'plain' : 'random'} values` };
  }
  const data = new Float64Array(checkedCount(dims)).fill(first);
  const tensor = role === 'position' ? randomTensor(request) : cast({ type: 'float64', data, dims }, input.type);
  return { tensor, how: role === 'position' ? 'got plain values' : `is ${Number(first.toPrecision(7))} throughout` };
}
