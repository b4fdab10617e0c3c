// From the values of `--feed` to a session and the tensors to run it on.

import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { describe, invalid, LowtorchError, reasonOf } from '../error.ts';
import { fittedDims, lostValue } from '../fit.ts';
import { cast, InferenceSession, inspect, type SessionOptions, Tensor, type TensorType } from '../index.ts';
import { startsWith } from '../numpy/bytes.ts';
import { NPY_MAGIC } from '../numpy/header.ts';
import { readNpy, readNpz } from '../numpy/index.ts';
import type { Flag } from './command.ts';
import { type GivenArray, readJson } from './json-arrays.ts';

export const FEED_FLAG: Flag = {
  value: '[NAME=]FILE',
  multiple: true,
  about: "Values for the inputs, as .npy, .npz or JSON (default: the model's example inputs)",
};

/** What numpy.savez calls the arrays that it gets by position. */
const POSITIONAL = /^arr_(\d+)$/;

const listed = (names: readonly (string | undefined)[]) => names.map(describe).join(', ') || 'none';

function arraysIn(bytes: Uint8Array): GivenArray[] {
  const typed = (tensor: Tensor, name?: string) => ({ name, tensor, statedType: tensor.type });
  if (startsWith(bytes, NPY_MAGIC)) return [typed(readNpy(bytes))];
  if (!startsWith(bytes, 'PK')) return readJson(bytes);
  const arrays = Object.entries(readNpz(bytes)).map(([name, tensor]) => typed(tensor, name));
  const position = ({ name = '' }: GivenArray) => Number(POSITIONAL.exec(name)?.[1] ?? -1);
  return arrays.sort((a, b) => position(a) - position(b));
}

export function splitFeed(text: string): { name?: string; path: string } {
  const equals = text.indexOf('=');
  return equals < 0 || existsSync(text)
    ? { path: text }
    : { name: text.slice(0, equals), path: text.slice(equals + 1) };
}

async function readFeed(text: string): Promise<GivenArray[]> {
  const { name, path } = splitFeed(text);
  const bytes = await readFile(path).catch((cause) => {
    throw invalid(`could not read ${path}: ${reasonOf(cause)}. Check the path after --feed.`, { cause });
  });
  try {
    const arrays = arraysIn(bytes);
    if (name === undefined) return arrays;
    const array = arrays.length === 1 ? arrays[0] : arrays.find((array) => array.name === name);
    if (array) return [{ ...array, name }];
    throw invalid(`it holds ${listed(arrays.map(({ name }) => name))}. Save ${describe(name)} in it, or one array.`);
  } catch (error) {
    throw error instanceof LowtorchError ? new LowtorchError(error.code, `${path}: ${error.message}`) : error;
  }
}

/** Arrays without a name fill the inputs that are left, in order. */
function byInput(arrays: GivenArray[], inputs: readonly string[], states: string[] = []): Map<string, GivenArray> {
  const [matched, unnamed] = [new Map<string, GivenArray>(), [] as GivenArray[]];
  const known = new Set([...inputs, ...states]);
  for (const array of arrays) {
    const { name } = array;
    if (name === undefined || (POSITIONAL.test(name) && !known.has(name))) unnamed.push(array);
    else if (!known.has(name)) throw invalid(`the model has no input ${describe(name)}. Use ${listed(inputs)}.`);
    else if (matched.has(name)) throw invalid(`the input ${describe(name)} is given twice. Leave one out.`);
    else matched.set(name, array);
  }
  const left = inputs.filter((name) => !matched.has(name));
  if (unnamed.length > left.length) {
    throw invalid(`the feeds hold ${arrays.length} arrays, which is too many. Give one for each of ${listed(inputs)}.`);
  }
  for (const [index, array] of unnamed.entries()) matched.set(left[index] as string, array);
  return matched;
}

const missing = (name: string) => invalid(`the input ${describe(name)} is missing. Give it with --feed NAME=FILE.`);

function converted(tensor: Tensor, type: TensorType, name: string): Tensor {
  if (tensor.type === type) return tensor;
  const result = cast(tensor, type);
  const lost = lostValue(cast(tensor, 'float64').data, cast(result, 'float64').data, type);
  if (lost === undefined) return result;
  throw invalid(`the input ${describe(name)} is ${type}, which cannot hold the value ${lost}. Give ${type} values.`);
}

function fitted(array: GivenArray, name: string, type: TensorType, shape: readonly (number | string)[]): Tensor {
  const dims = fittedDims(array.tensor.dims, shape);
  if (!dims) {
    const shapes = `[${shape.join(', ')}], but the array is [${array.tensor.dims.join(', ')}]`;
    throw invalid(`the input ${describe(name)} takes ${shapes}. Give an array of that shape.`);
  }
  const stated = converted(array.tensor, array.statedType ?? array.tensor.type, name);
  return new Tensor(type, converted(stated, type, name).data, dims);
}

function feedsFor({ inputNames, inputMetadata, outputMetadata }: InferenceSession, arrays: GivenArray[]) {
  // What a model keeps between runs is an optional input, whose new value is the output NAME.next.
  const states = outputMetadata
    .filter(({ name }) => name.endsWith('.next'))
    .map(({ name, type }) => ({ name: name.slice(0, -'.next'.length), type, shape: undefined }))
    .filter(({ name }) => !inputNames.includes(name));
  const stateNames = states.map(({ name }) => name);
  const matched = byInput(arrays, inputNames, stateNames);
  const feeds = [...inputMetadata, ...states.filter(({ name }) => matched.has(name))].map(({ name, type, shape }) => {
    const array = matched.get(name);
    if (!array) throw missing(name);
    return [name, fitted(array, name, type, shape ?? array.tensor.dims)] as const;
  });
  return Object.fromEntries(feeds);
}

/** A list or tuple among the arguments takes several arrays, and those at the end may have defaults. */
function inOrder(arrays: GivenArray[], names: string[]): GivenArray[] {
  if (arrays.every(({ name }) => name === undefined || POSITIONAL.test(name))) return arrays;
  const matched = byInput(arrays, names);
  return names.slice(0, matched.size).map((name) => {
    const array = matched.get(name);
    if (!array) throw missing(name);
    return array;
  });
}

/** The option `inputs` for a TorchScript file that records none. */
async function inputsFrom(arrays: GivenArray[], model: string, options: SessionOptions) {
  const { format, graph, weights } = await inspect(model, options);
  if (format !== 'torchscript') return undefined;
  const weightType = weights.find(({ type }) => type.includes('float'))?.type;
  return inOrder(arrays, graph.inputs).map((array) => {
    const type = array.statedType ?? array.tensor.type;
    // NumPy and JSON give float64 unasked.
    const float = weightType ?? array.statedType ?? 'float32';
    return { type: type === 'float64' ? float : type, dims: array.tensor.dims };
  });
}

/** Without `feeds`, the inputs are the model's examples. */
export async function openWithFeeds(model: string, options: SessionOptions, feeds: string[]) {
  const arrays: GivenArray[][] = [];
  for (const feed of feeds) arrays.push(await readFeed(feed));
  const session = await InferenceSession.create(model, options).catch(async (error) => {
    const mayLackInputs = error.code === 'INVALID_INPUT' && feeds.length > 0 && !options.inputs;
    const inputs = mayLackInputs && (await inputsFrom(arrays.flat(), model, options));
    if (!inputs) throw error;
    return InferenceSession.create(model, { ...options, inputs });
  });
  return { session, inputs: feeds.length > 0 ? feedsFor(session, arrays.flat()) : await session.exampleInputs() };
}
