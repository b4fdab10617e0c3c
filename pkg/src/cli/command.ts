import type { ModelOptions } from '../index.ts';

export interface Flag {
  short?: string;
  /** What the help calls the flag's value. A switch has none. */
  value?: string;
  /** It may be given more than once. */
  multiple?: boolean;
  about: string;
}

/** One result in both forms: for `--json`, and for people. */
export interface Outcome {
  /** A `Tensor` in it is printed as the list of its values. */
  data: unknown;
  lines: string[];
  /** It is printed all the same, and the exit status is 1. */
  hasFailed?: boolean;
}

export type Flags = Record<string, string | undefined>;

/** The values of the flags that may be given more than once. */
export type Repeated = Partial<Record<'feed' | 'metadata', string[]>>;

export interface Command {
  about: string;
  takesModel: boolean;
  flags: Record<string, Flag>;
  execute(model: string, options: ModelOptions, flags: Flags, repeated: Repeated): Promise<Outcome>;
}

export const MODEL_FLAGS: Record<string, Flag> = {
  input: {
    value: 'INPUT',
    multiple: true,
    about: 'One argument of the model, in order: "float32[batch,3,224,224]", or a value such as 16000',
  },
  method: { value: 'NAME', about: 'The method of a TorchScript model (default: forward)' },
  'external-data': { value: 'FILE', about: 'The weights of an ONNX model, if they are not beside it' },
};

export class UsageError extends Error {
  readonly code = 'USAGE';
}

export function wholeNumber(flag: string, text: string | undefined, example: number): number | undefined {
  if (text === undefined) return undefined;
  if (!/^\d{1,9}$/.test(text))
    throw new UsageError(`--${flag} takes a whole number, such as ${example}, but got "${text}".`);
  return Number(text);
}
