import { cast, type ValueInfo } from 'lowtorch';
import { roleOf } from '../inputs/choice.ts';
import { checkedCount, isFloat, type PlainTensor } from '../tensors.ts';
import { numbersOf, rangeOf } from './numbers.ts';

interface Request {
  input: ValueInfo;
  dims: number[];
  example: PlainTensor;
}

const normal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
const between = (min: number, max: number) => () => min + Math.floor(Math.random() * (max - min + 1));

function generatorOf({ input, dims, example }: Request): (index: number) => number {
  const { min, max } = example.data.length > 0 ? rangeOf(numbersOf(example)) : { min: 0, max: 1 };
  const role = roleOf(input);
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
