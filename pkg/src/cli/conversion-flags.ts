// The flags that decide what a converted file computes. `convert` and `verify` share them.

import type { ConvertOptions } from '../index.ts';
import { type Flag, type Flags, UsageError, wholeNumber } from './command.ts';

export const CONVERSION_FLAGS: Record<string, Flag> = {
  opset: { value: 'N', about: 'The ONNX opset (default: 18, or 21 for int4 weights)' },
  weights: { value: 'TYPE', about: 'float16, int8 or int4: store the weights in less room' },
  precision: { value: 'TYPE', about: 'float32 or float16: the type of the arithmetic' },
  'assume-finite': { about: 'Leave out the nodes that only make NaN and infinity behave as in PyTorch' },
  exclude: { value: 'A,B', about: 'Operators and dtypes that the file must not hold' },
  'cut-at': { value: 'A,B', about: 'Values or modules that become the outputs' },
  'input-names': { value: 'A,B', about: 'New names for the inputs, in order' },
  'output-names': { value: 'A,B', about: 'New names for the outputs, in order' },
};

function oneOf<Choice extends string>(flags: Flags, flag: string, choices: Choice[]): Choice | undefined {
  const text = flags[flag];
  if (text === undefined || choices.includes(text as Choice)) return text as Choice | undefined;
  throw new UsageError(`--${flag} takes ${choices.join(' or ')}, but got "${text}".`);
}

const listOf = (text: string | undefined) => text?.split(',').map((item) => item.trim());

export function conversionOptions(flags: Flags): ConvertOptions {
  return {
    opset: wholeNumber('opset', flags.opset, 18),
    weights: oneOf(flags, 'weights', ['float16', 'int8', 'int4']),
    precision: oneOf(flags, 'precision', ['float32', 'float16']),
    assumeFinite: Boolean(flags['assume-finite']),
    exclude: listOf(flags.exclude),
    cutAt: listOf(flags['cut-at']),
    inputNames: listOf(flags['input-names']),
    outputNames: listOf(flags['output-names']),
  };
}

/** A value may hold `=` and commas itself. */
export function metadataOf(entries: string[] = []): Record<string, string> {
  const pairOf = (entry: string) => {
    const split = entry.indexOf('=');
    if (split < 1) throw new UsageError(`--metadata takes KEY=VALUE, but got "${entry}".`);
    return [entry.slice(0, split), entry.slice(split + 1)];
  };
  return Object.fromEntries(entries.map(pairOf));
}
