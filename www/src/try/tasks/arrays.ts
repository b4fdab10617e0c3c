import { cast, type ValueInfo } from 'lowtorch';
import { readNpy, readNpz } from 'lowtorch/numpy';
import { fittedDims, inSavedOrder, lostValue } from '../../../../pkg/src/numpy/fit.ts';
import { formatShape } from '../../ui/format.ts';
import type { Prepared } from '../inputs/choice.ts';
import type { PlainTensor } from '../tensors.ts';
import { numbersOf } from './numbers.ts';

const MAX_BYTES = 2 ** 31;

function converted(array: PlainTensor, { name, type }: ValueInfo): PlainTensor {
  if (type === 'string' || array.type === 'string') {
    throw new Error(`${name} is ${type}, but the array is ${array.type}. Save it as ${type}.`);
  }
  const result = cast(array, type);
  const lost = lostValue(numbersOf(array), numbersOf(result), type);
  if (lost === undefined) return result;
  throw new Error(`${name} is ${type}, which cannot hold the array's value ${lost}. Save it as ${type}.`);
}

function fit(array: PlainTensor, input: ValueInfo, notes: string[]): PlainTensor {
  const dims = fittedDims(array.dims, input.dims);
  if (!dims) {
    const shapes = `${formatShape(input.dims)}, but the array is ${formatShape(array.dims)}`;
    throw new Error(`${input.name} takes ${shapes}. Save an array of that shape.`);
  }
  if (dims.length !== array.dims.length) {
    notes.push(`${input.name}: reshaped from ${formatShape(array.dims)} to ${formatShape(dims)}.`);
  }
  if (array.type === input.type) return { ...array, dims };
  notes.push(`${input.name}: converted from ${array.type} to ${input.type}.`);
  return converted({ ...array, dims }, input);
}

/** Which array goes to which input. */
function match(keys: string[], target: ValueInfo, inputs: ValueInfo[]): [string, ValueInfo][] {
  const byName = inputs.filter(({ name }) => keys.includes(name));
  if (byName.length > 0) return byName.map((input) => [input.name, input]);
  if (keys.length === 1) return [[keys[0] as string, target]];
  if (keys.length === inputs.length) return inputs.map((input, index) => [keys[index] as string, input]);
  const held = keys.length === 0 ? 'no array' : keys.slice(0, 8).join(', ') + (keys.length > 8 ? ', …' : '');
  const names = inputs.map(({ name }) => name).join(', ');
  throw new Error(`The file holds ${held}. Name the arrays as the inputs, or save one for each in order: ${names}.`);
}

interface Request {
  file: File;
  /** The input that was given the file. */
  target: ValueInfo;
  inputs: ValueInfo[];
}

export async function readArrays({ file, target, inputs }: Request): Promise<Prepared> {
  if (file.size >= MAX_BYTES) throw new Error(`${file.name} has 2 GiB or more. Save smaller arrays.`);
  const bytes = await file.arrayBuffer();
  const isZip = (await file.slice(0, 2).text()) === 'PK';
  const arrays = isZip ? readNpz(bytes) : { [target.name]: readNpy(bytes) };
  const pairs = match(inSavedOrder(Object.keys(arrays)), target, inputs);
  const notes = pairs.filter(([key, { name }]) => key !== name).map(([key, { name }]) => `${key} fills ${name}.`);
  const used = new Set(pairs.map(([key]) => key));
  const unused = Object.keys(arrays).filter((key) => !used.has(key));
  if (unused.length > 0) notes.push(`Not used: ${unused.slice(0, 8).join(', ')}${unused.length > 8 ? ', …' : ''}.`);
  if (!pairs.some(([, { name }]) => name === target.name)) notes.push(`${target.name} keeps its example.`);
  return { feeds: pairs.map(([key, input]) => [input.name, fit(arrays[key] as PlainTensor, input, notes)]), notes };
}
