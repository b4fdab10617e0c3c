// From the values of `--feed` to tensors.

import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { describe, invalid, LowtorchError, reasonOf } from '../error.ts';
import { InferenceSession, inspect, type SessionOptions, type Tensor, type ValueMetadata } from '../index.ts';
import { arraysInNumpy, asStated, feedsFor, type GivenArray, isNumpy, listed, withInputsFrom } from '../numpy/feeds.ts';
import type { Flag } from './command.ts';
import { readJson } from './json-arrays.ts';

export const FEED_FLAG: Flag = {
  value: '[NAME=]FILE',
  multiple: true,
  about: "Values for the inputs, as .npy, .npz or JSON (default: the model's example inputs)",
};

export function splitFeed(text: string): { name?: string; path: string } {
  const equals = text.indexOf('=');
  return equals < 0 || existsSync(text)
    ? { path: text }
    : { name: text.slice(0, equals), path: text.slice(equals + 1) };
}

async function readFeed(text: string): Promise<GivenArray[]> {
  const { name, path } = splitFeed(text);
  const bytes = await readFile(path).catch((cause) => {
    throw invalid(`could not read ${path}: ${reasonOf(cause)}. Check the path.`, { cause });
  });
  try {
    const arrays = isNumpy(bytes) ? arraysInNumpy(bytes) : readJson(bytes);
    if (name === undefined) return arrays;
    const array = arrays.length === 1 ? arrays[0] : arrays.find((array) => array.name === name);
    if (array) return [{ ...array, name }];
    throw invalid(`it holds ${listed(arrays.map(({ name }) => name))}. Save ${describe(name)} in it, or one array.`);
  } catch (error) {
    throw error instanceof LowtorchError ? new LowtorchError(error.code, `${path}: ${error.message}`) : error;
  }
}

async function readFeeds(feeds: string[]): Promise<GivenArray[]> {
  const arrays: GivenArray[][] = [];
  for (const feed of feeds) arrays.push(await readFeed(feed));
  return arrays.flat();
}

/** Those without a name get one by position, as from numpy.savez. */
export async function readTensors(feeds: string[]): Promise<Record<string, Tensor>> {
  const tensors = new Map<string, Tensor>();
  for (const [position, array] of (await readFeeds(feeds)).entries()) {
    const name = array.name === undefined || /^arr_\d+$/.test(array.name) ? `arr_${position}` : array.name;
    if (tensors.has(name)) throw invalid(`${describe(name)} is given twice. Leave one out.`);
    tensors.set(name, asStated(array, name));
  }
  return Object.fromEntries(tensors);
}

/** Without `feeds`, the inputs are the model's examples. */
export async function openWithFeeds(model: string, options: SessionOptions, feeds: string[]) {
  const arrays = await readFeeds(feeds);
  const create = (inputs: SessionOptions['inputs']) => InferenceSession.create(model, { ...options, inputs });
  const session = await withInputsFrom(
    arrays,
    options.inputs,
    () => inspect(model, { ...options, shallow: true }),
    create,
  );
  const infoOf = ({ name, type, shape }: ValueMetadata) => ({ name, type, dims: [...shape] });
  const signature = { inputs: session.inputMetadata.map(infoOf), outputs: session.outputMetadata.map(infoOf) };
  return { session, inputs: feeds.length > 0 ? feedsFor(signature, arrays) : await session.exampleInputs() };
}
