import type { ModelOptions, TensorType } from '../index.ts';
import { UsageError } from './command.ts';

type Input = NonNullable<ModelOptions['inputs']>[number];

function wrongInput(text: string): UsageError {
  return new UsageError(
    '--input takes a tensor such as "float32[batch,3,224,224]", a number, true, false, a string in double quotes, ' +
      `or default, but got "${text}".`,
  );
}

function sizeOf(size: string, text: string): number | string {
  if (/^\d{1,15}$/.test(size)) return Number(size);
  if (size === '?' || size === '-1' || /^[\p{L}_][\p{L}\p{N}_]*$/u.test(size)) return size;
  throw wrongInput(text);
}

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw wrongInput(text);
  }
}

/** One `--input`: a tensor as `inspect` prints it, or a value as JSON. The core judges types and sizes. */
export function parseInput(text: string): Input {
  if (text === 'default') return {};
  const [, type, sizes] = /^(\w*)\[(.*)\]$/.exec(text) ?? [];
  if (sizes !== undefined) {
    const dims = sizes.trim() ? sizes.split(',').map((size) => sizeOf(size.trim(), text)) : [];
    return type ? { type: type as TensorType, dims } : { dims };
  }
  const value = jsonOf(text);
  if (typeof value === 'number' || typeof value === 'boolean' || typeof value === 'string') return { value };
  throw wrongInput(text);
}
