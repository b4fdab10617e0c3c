import { platform } from '#platform';
import type { Input, InputSpec, Progress } from './generated/types.js';
import type { Driver } from './job.ts';
import { checkOptions } from './options.ts';
import { memoryReader, type Reader, type Source } from './source.ts';

/** The options of every call that reads a model. */
export interface ModelOptions {
  /** The model's arguments, in order. `dims` names or fixes dynamic sizes, and `value` fixes a non-tensor. */
  inputs?: readonly (Partial<Omit<InputSpec, 'dims'>> & { dims?: readonly (number | string)[] })[];
  /** The method to call. The default is `forward`. */
  method?: string;
  /** The second file of an ONNX model that keeps its weights apart. */
  externalData?: Source | null;
  onProgress?: (progress: Progress) => void;
  /** An abort rejects the call with the signal's reason. */
  signal?: AbortSignal;
}

async function open(source: Source, what: string, signal: AbortSignal | undefined): Promise<Reader> {
  const isLocation = typeof source === 'string' || source instanceof URL;
  return isLocation ? platform.open(source, signal) : memoryReader(source, what);
}

/** Keeps a model's files open while `use` runs a job on them. */
export async function withModel<T>(
  source: Source,
  options: ModelOptions,
  use: (input: Input, driver: Driver) => Promise<T>,
): Promise<T> {
  checkOptions(options);
  const { inputs, method, onProgress, signal } = options;
  signal?.throwIfAborted();
  const model = await open(source, 'the model', signal);
  let externalData: Reader | undefined;
  try {
    if (options.externalData) externalData = await open(options.externalData, 'externalData', signal);
    const read: Driver['read'] = (file, offset, length) => ({ model, externalData })[file]?.read(offset, length);
    const input = { modelSize: model.size, externalDataSize: externalData?.size, options: { inputs, method } };
    return await use(input as Input, { read, onProgress, signal });
  } finally {
    await Promise.all([model.close?.(), externalData?.close?.()]);
  }
}
