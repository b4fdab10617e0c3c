// Arrays in JSON, as Python's json.dump, `lowtorch run --json` and people write them.

import { describe, invalid, reasonOf } from '../error.ts';
import type { GivenArray } from '../numpy/feeds.ts';
import { Tensor, type TensorType } from '../tensor.ts';

type Element = boolean | number | bigint;

const MAX_AXES = 64;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|NaN|-?Infinity|-?\d[\d.eE+-]*/g;
const INTEGER = /^-?\d+$/;
const FLOAT = /^(NaN|-?Infinity|-?\d+(\.\d+)?([eE][+-]?\d+)?)$/;

/** Quotes the numbers that JSON.parse would refuse or round, or, like 1.0, would turn into integers. */
function quoted(token: string): string {
  if (token.startsWith('"')) return token;
  const value = Number(token);
  const survives = INTEGER.test(token) ? Number.isSafeInteger(value) : Number.isFinite(value) && value % 1 !== 0;
  return survives ? token : `"${token}"`;
}

function parse(bytes: Uint8Array): unknown {
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    if (!(cause instanceof TypeError)) throw invalid('it is too large for JSON. Save it with numpy.savez.', { cause });
    throw invalid(
      "it is not .npy or .npz, and not UTF-8 text. If it is JSON in UTF-16, as PowerShell's > writes, save it as UTF-8.",
    );
  }
  if (!text.trim()) throw invalid('it is empty. Write the inputs to it as .npy, .npz or JSON.');
  try {
    return JSON.parse(text.replace(TOKEN, quoted));
  } catch (error) {
    // Quoting moves the position.
    const reason = reasonOf(error).replace(/( in JSON)? at position .*/s, '');
    throw invalid(`it is not .npy, .npz or JSON in UTF-8 (${JSON.stringify(reason)}). Write it with json.dump.`);
  }
}

/** Integers become bigints, so that a number is always a float. */
function elementOf(value: unknown): Element | undefined {
  if (typeof value === 'boolean') return value;
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  if (typeof value !== 'string' || !FLOAT.test(value)) return undefined;
  return INTEGER.test(value) ? BigInt(value) : Number(value);
}

/** In a type that holds them all. */
function tensorOf(elements: Element[], dims: number[]): Tensor {
  if (elements.length > 0 && elements.every((element) => typeof element === 'boolean')) {
    return new Tensor('bool', Uint8Array.from(elements, Number), dims);
  }
  const areWithin = (low: bigint, high: bigint) =>
    elements.every((element) => typeof element !== 'number' && low <= BigInt(element) && BigInt(element) < high);
  if (elements.length > 0) {
    if (areWithin(-(2n ** 63n), 2n ** 63n)) return new Tensor('int64', BigInt64Array.from(elements, BigInt), dims);
    if (areWithin(0n, 2n ** 64n)) return new Tensor('uint64', BigUint64Array.from(elements, BigInt), dims);
  }
  return new Tensor('float64', Float64Array.from(elements, Number), dims);
}

/** Strings that all look like numbers count as numbers, since `quoted` writes some numbers so. */
function holdsStrings(lists: unknown): boolean {
  const values = [lists].flat(MAX_AXES + 1);
  return values.every((value) => typeof value === 'string') && values.some((value) => !FLOAT.test(value));
}

function fromLists(lists: unknown, label: string, statedType?: TensorType): Tensor {
  const dims: number[] = [];
  for (let first = lists; Array.isArray(first); first = first[0]) dims.push(first.length);
  if (dims.length > MAX_AXES) throw invalid(`${label} has more than ${MAX_AXES} axes. Nest its lists less deeply.`);
  const [elements, path]: [Element[], number[]] = [[], []];
  const strings: string[] | undefined = statedType === 'string' || holdsStrings(lists) ? [] : undefined;
  const visit = (value: unknown, axis: number): void => {
    const place = () => `${label}${path.slice(0, axis).reduce((text, index) => `${text}[${index}]`, '')}`;
    const length = Array.isArray(value) ? value.length : undefined;
    if (length !== dims[axis]) {
      const [is, first] = [length, dims[axis]].map((size) => (size === undefined ? 'no list' : `a list of ${size}`));
      throw invalid(`${place()} is ${is}, but the first at its depth is ${first}. Pad ragged lists to one length.`);
    }
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) {
        path[axis] = index;
        visit(item, axis + 1);
      }
      return;
    }
    if (strings) return void strings.push(value as string);
    const element = elementOf(value);
    if (element === undefined) throw invalid(`${place()} is ${describe(value)}. Give a number, true or false.`);
    elements.push(element);
  };
  visit(lists, 0);
  if (strings) return new Tensor('string', strings, dims);
  // Beside floats, an integer beyond 2^53 would be rounded unseen.
  const rounded = elements.some((element) => typeof element === 'number') && elements.find(isBeyondFloats);
  if (rounded) throw invalid(`${label} mixes floats with the integer ${rounded}. Write all its values as one kind.`);
  return tensorOf(elements, dims);
}

const isBeyondFloats = (element: Element) =>
  typeof element === 'bigint' && BigInt.asIntN(65, element) === element && BigInt(Number(element)) !== element;

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const isDescribed = (value: unknown): value is { name?: unknown; type: TensorType; dims: number[]; data: unknown } =>
  isRecord(value) && typeof value.type === 'string' && Array.isArray(value.dims) && 'data' in value;

function arrayOf(value: unknown, name?: string): GivenArray {
  const label = name === undefined ? 'the array' : describe(name);
  if (!isDescribed(value)) {
    if (isRecord(value)) throw invalid(`${label} is an object. Give nested lists, or { "type", "dims", "data" }.`);
    return { name, tensor: fromLists(value, label) };
  }
  const { type, data } = fromLists(value.data, label, value.type);
  return { name, tensor: new Tensor(type, data, value.dims), statedType: value.type };
}

export function readJson(bytes: Uint8Array): GivenArray[] {
  const json = parse(bytes);
  if (Array.isArray(json) && json.length > 0 && json.every(isDescribed)) {
    return json.map((item) => arrayOf(item, typeof item.name === 'string' ? item.name : undefined));
  }
  if (!isRecord(json) || isDescribed(json)) return [arrayOf(json)];
  return Object.entries(json).map(([name, value]) => arrayOf(value, name));
}
