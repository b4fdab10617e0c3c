// Matches a user's arrays with a model's inputs or outputs.

import { cast } from '../cast.ts';
import { describe, invalid, LowtorchError } from '../error.ts';
import type { ModelInfo, ValueInfo } from '../generated/types.js';
import type { ModelOptions } from '../model.ts';
import { Tensor, type TensorType } from '../tensor.ts';
import { startsWith } from './bytes.ts';
import { fittedDims, inSavedOrder, lostValue, POSITIONAL } from './fit.ts';
import { NPY_MAGIC } from './header.ts';
import { readNpy } from './npy.ts';
import { readNpz } from './npz.ts';

type Described = Pick<ModelInfo, 'format' | 'graph' | 'weights'>;

export interface GivenArray {
  /** Without one, it goes by position. */
  name?: string;
  tensor: Tensor;
  /** The type that the file asks for. Plain lists state none. */
  statedType?: TensorType;
}

type Inputs = ModelOptions['inputs'];

export const listed = (names: readonly (string | undefined)[]) => names.map(describe).join(', ') || 'none';

export const isNumpy = (bytes: Uint8Array) => startsWith(bytes, NPY_MAGIC) || startsWith(bytes, 'PK');

export function arraysInNumpy(bytes: Uint8Array): GivenArray[] {
  const typed = (tensor: Tensor, name?: string) => ({ name, tensor, statedType: tensor.type });
  if (startsWith(bytes, NPY_MAGIC)) return [typed(readNpy(bytes))];
  const arrays = readNpz(bytes);
  return inSavedOrder(Object.keys(arrays)).map((name) => typed(arrays[name] as Tensor, name));
}

/** Arrays without a name fill the places that are left, in order. */
export function matchedByName(
  arrays: GivenArray[],
  names: readonly string[],
  role: 'input' | 'output',
  states: string[] = [],
): Map<string, GivenArray> {
  const [matched, unnamed] = [new Map<string, GivenArray>(), [] as GivenArray[]];
  const known = new Set([...names, ...states]);
  for (const array of arrays) {
    const { name } = array;
    if (name === undefined || (POSITIONAL.test(name) && !known.has(name))) unnamed.push(array);
    else if (!known.has(name)) throw invalid(`the model has no ${role} ${describe(name)}. Use ${listed(names)}.`);
    else if (matched.has(name)) throw invalid(`the ${role} ${describe(name)} is given twice. Leave one out.`);
    else matched.set(name, array);
  }
  const left = names.filter((name) => !matched.has(name));
  if (unnamed.length > left.length) {
    throw invalid(`there are ${arrays.length} arrays, which is too many. Give one for each of ${listed(names)}.`);
  }
  for (const [index, array] of unnamed.entries()) matched.set(left[index] as string, array);
  return matched;
}

const missing = (name: string) =>
  invalid(`the input ${describe(name)} is missing. Add it to the feeds (--feed NAME=FILE).`);

function converted(tensor: Tensor, type: TensorType, name: string): Tensor {
  if (tensor.type === type) return tensor;
  if (type === 'string' || tensor.type === 'string') {
    const advice = type === 'string' ? 'Give strings, in JSON as { "type": "string", "dims", "data" }' : 'Give numbers';
    throw invalid(`the input ${describe(name)} is ${type}, but the array is ${tensor.type}. ${advice}.`);
  }
  const result = cast(tensor, type);
  const lost = lostValue(cast(tensor, 'float64').data, cast(result, 'float64').data, type);
  if (lost === undefined) return result;
  throw invalid(`the input ${describe(name)} is ${type}, which cannot hold the value ${lost}. Give ${type} values.`);
}

export const asStated = ({ tensor, statedType }: GivenArray, name: string) =>
  converted(tensor, statedType ?? tensor.type, name);

function fitted(array: GivenArray, name: string, type: TensorType, shape: readonly (number | string)[]): Tensor {
  const dims = fittedDims(array.tensor.dims, shape);
  if (!dims) {
    const shapes = `[${shape.join(', ')}], but the array is [${array.tensor.dims.join(', ')}]`;
    throw invalid(`the input ${describe(name)} takes ${shapes}. Give an array of that shape.`);
  }
  return new Tensor(type, converted(asStated(array, name), type, name).data, dims);
}

export function feedsFor({ inputs, outputs }: Record<'inputs' | 'outputs', ValueInfo[]>, arrays: GivenArray[]) {
  const inputNames = inputs.map(({ name }) => name);
  // What a model keeps between runs is an optional input, whose new value is the output NAME.next.
  const states = outputs
    .filter(({ name }) => name.endsWith('.next'))
    .map(({ name, type }) => ({ name: name.slice(0, -'.next'.length), type, dims: undefined }))
    .filter(({ name }) => !inputNames.includes(name));
  const stateNames = states.map(({ name }) => name);
  const matched = matchedByName(arrays, inputNames, 'input', stateNames);
  const feeds = [...inputs, ...states.filter(({ name }) => matched.has(name))].map(({ name, type, dims }) => {
    const array = matched.get(name);
    if (!array) throw missing(name);
    return [name, fitted(array, name, type, dims ?? array.tensor.dims)] as const;
  });
  return Object.fromEntries(feeds);
}

/** A list or tuple among the arguments takes several arrays, and those at the end may have defaults. */
function inOrder(arrays: GivenArray[], names: string[]): GivenArray[] {
  if (arrays.every(({ name }) => name === undefined || POSITIONAL.test(name))) return arrays;
  const matched = matchedByName(arrays, names, 'input');
  return names.slice(0, matched.size).map((name) => {
    const array = matched.get(name);
    if (!array) throw missing(name);
    return array;
  });
}

/** The option `inputs` for a TorchScript file that records none. */
function inputsFrom(arrays: GivenArray[], { format, graph, weights }: Described): Inputs {
  if (format !== 'torchscript') return undefined;
  const weightType = weights.find(({ type }) => type.includes('float'))?.type;
  return inOrder(arrays, graph.inputs).map((array) => {
    const type = array.statedType ?? array.tensor.type;
    // NumPy and JSON give float64 unasked.
    const float = weightType ?? array.statedType ?? 'float32';
    return { type: type === 'float64' ? float : type, dims: array.tensor.dims };
  });
}

/** Calls `load` with the inputs that were given, and if the model needs some, with those that the arrays have. */
export function withInputsFrom<T>(
  arrays: GivenArray[],
  given: Inputs,
  describeModel: () => Promise<Described>,
  load: (inputs: Inputs) => Promise<T>,
): Promise<T> {
  return load(given).catch(async (error) => {
    const mayLackInputs =
      error instanceof LowtorchError && error.code === 'INVALID_INPUT' && arrays.length > 0 && !given;
    const inputs = mayLackInputs && inputsFrom(arrays, await describeModel());
    if (!inputs) throw error;
    return load(inputs);
  });
}
