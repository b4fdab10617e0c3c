import { describe, invalid } from './error.ts';

type Rule = [expected: string, holds: (value: unknown) => boolean];

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;
const text: Rule = ['a string', (value) => typeof value === 'string'];
const flag: Rule = ['true or false', (value) => typeof value === 'boolean'];

const isCount = (value: unknown) => Number.isSafeInteger(value) && Number(value) >= 0;

const texts: Rule = ['an array of strings', (value) => Array.isArray(value) && value.every(text[1])];
const isRecord = (value: unknown): value is object => isObject(value) && !(Symbol.iterator in value);

const RULES: Record<string, Rule> = {
  opset: ['a whole number, such as 18', Number.isSafeInteger],
  threads: ['a whole number from 1 up', (value) => Number.isSafeInteger(value) && Number(value) >= 1],
  inputs: ['an array of objects such as { type, dims }', (value) => Array.isArray(value) && value.every(isObject)],
  weights: ["'float16', 'int8' or 'int4'", (value) => value === 'float16' || value === 'int8' || value === 'int4'],
  tolerance: ['a number from 0 up', (value) => Number.isFinite(value) && Number(value) >= 0],
  method: text,
  worker: flag,
  shallow: flag,
  embedded: flag,
  lenient: flag,
  useExternalData: flag,
  guards: flag,
  assumeFinite: flag,
  precision: ["'float32' or 'float16'", (value) => value === 'float32' || value === 'float16'],
  metadata: ['an object of strings', (value) => isRecord(value) && Object.values(value).every(text[1])],
  inputNames: texts,
  outputNames: texts,
  cutAt: texts,
  exclude: texts,
  names: texts,
  bins: ['a whole number from 0 up', isCount],
  externalDataName: text,
  executionProviders: ["an array such as ['wasm']", Array.isArray],
  freeDimensionOverrides: ['an object of sizes', (value) => isObject(value) && Object.values(value).every(isCount)],
  fetch: ['a function', (value) => typeof value === 'function'],
  onProgress: ['a function', (value) => typeof value === 'function'],
  signal: ['an AbortSignal', (value) => isObject(value) && 'throwIfAborted' in value],
};

/** Checks the type of each option that is given. The core judges the values. */
export function checkOptions(options: unknown): void {
  if (!isObject(options) || Array.isArray(options)) {
    throw invalid(`the options must be an object, but are ${describe(options)}.`);
  }
  for (const [name, [expected, holds]] of Object.entries(RULES)) {
    const value: unknown = Reflect.get(options, name);
    if (value !== undefined && !holds(value)) {
      throw invalid(`the option ${name} must be ${expected}, but is ${describe(value)}.`);
    }
  }
}
