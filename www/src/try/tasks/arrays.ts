import { cast, type ValueInfo } from 'lowtorch';
import { readNpy } from 'lowtorch/numpy';
import { fittedDims, inSavedOrder, lostValue } from '../../../../pkg/src/numpy/fit.ts';
import { arraysOfNpz } from '../../../../pkg/src/numpy/npz.ts';
import { countOf } from '../../ui/counts.ts';
import { formatShape } from '../../ui/format.ts';
import type { Prepared } from '../inputs/choice.ts';
import type { PlainTensor } from '../tensors.ts';
import { numbersOf } from './numbers.ts';

const MAX_BYTES = 2 ** 31;

/** An array that cannot be read is a fault only if an input needs it. */
type Arrays = Map<string, PlainTensor | Error>;

function attempt(read: () => PlainTensor): PlainTensor | Error {
  try {
    return read();
  } catch (error) {
    return error as Error;
  }
}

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
function match(arrays: Arrays, target: ValueInfo, inputs: ValueInfo[]): [string, ValueInfo][] {
  const byName = inputs.filter(({ name }) => arrays.has(name));
  if (byName.length > 0) return byName.map((input) => [input.name, input]);
  const takesStrings = inputs.some(({ type }) => type === 'string');
  const isUsable = (array?: PlainTensor | Error) =>
    !(array instanceof Error) && (takesStrings || array?.type !== 'string');
  const all = inSavedOrder([...arrays.keys()]);
  const usable = all.filter((key) => isUsable(arrays.get(key)));
  const keys = usable.length > 0 ? usable : all;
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
  /** The inputs that have values of their own. */
  taken: string[];
}

export async function readArrays({ file, target, inputs, taken }: Request): Promise<Prepared> {
  if (file.size >= MAX_BYTES) throw new Error(`${file.name} has 2 GiB or more. Save smaller arrays.`);
  const bytes = await file.arrayBuffer();
  const isZip = (await file.slice(0, 2).text()) === 'PK';
  const arrays: Arrays = new Map(
    isZip ? arraysOfNpz(bytes).map(([key, read]) => [key, attempt(read)]) : [[target.name, readNpy(bytes)]],
  );
  const pairs = match(arrays, target, inputs).filter(([, { name }]) => !taken.includes(name));
  const notes = pairs.filter(([key, { name }]) => key !== name).map(([key, { name }]) => `${key} fills ${name}.`);
  const used = new Set(pairs.map(([key]) => key));
  const unused = [...arrays.keys()].filter((key) => !used.has(key));
  if (unused.length > 0) notes.push(`Not used: ${unused.slice(0, 8).join(', ')}${unused.length > 8 ? ', …' : ''}.`);
  if (!pairs.some(([, { name }]) => name === target.name)) notes.push(`${target.name} keeps its example.`);
  const feeds: Prepared['feeds'] = pairs.map(([key, input]) => {
    const array = arrays.get(key) as PlainTensor | Error;
    if (array instanceof Error) throw array;
    return [input.name, fit(array, input, notes)];
  });
  return { feeds, notes };
}

/** The numbers that the user has typed for a small input. One of them may stand for all. */
export function typedTensor({ text, input }: { text: string; input: ValueInfo }): Prepared {
  const words = text.replaceAll('−', '-').match(/[^\s,;[\]()]+/g) ?? [];
  if (words.length === 0) return { feeds: [], notes: [], missing: 'Type numbers' };
  const values = words.map((word) => {
    const value = /^(true|false)$/i.test(word) ? Number(/^t/i.test(word)) : Number(word);
    if (Number.isNaN(value)) throw new Error(`“${word}” is not a number. Type numbers such as 1, 0.5, -2.`);
    return value;
  });
  const dims = input.dims.map((size) => (typeof size === 'number' ? size : values.length));
  const count = countOf(dims);
  if (values.length !== count && values.length !== 1) {
    throw new Error(`${input.name} takes ${count}, but there are ${values.length} numbers. Add or remove some.`);
  }
  const data = Float64Array.from({ length: count }, (_, index) => values[index % values.length] as number);
  const tensor = cast({ type: 'float64', data, dims }, input.type);
  const lost = lostValue(data, numbersOf(tensor), input.type);
  if (lost !== undefined) throw new Error(`${input.name} is ${input.type}, which cannot hold ${lost}. Type another.`);
  return { feeds: [[input.name, tensor]], notes: [] };
}
