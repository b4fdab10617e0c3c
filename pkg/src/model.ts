import type { PoolSize } from './engine/protocol.ts';
import { chooseEngine } from './engines.ts';
import { type ExternalData, ExternalFiles, openSource } from './external-data.ts';
import type { Input, InputSpec, Progress, ReadOptions } from './generated/types.js';
import { abortable, type Driver } from './job.ts';
import { checkOptions } from './options.ts';
import type { Fetch, Opening, Source } from './source.ts';

/** The options of every call that reads a model. */
export interface ModelOptions {
  /** The model's arguments, in order. `dims` names or fixes dynamic sizes, and `value` fixes a non-tensor. */
  inputs?: readonly (Partial<Omit<InputSpec, 'dims'>> & { dims?: readonly (number | string)[] })[];
  /** The method to call. The default is `forward`. */
  method?: string;
  /** The weights of an ONNX model that keeps them apart. For a path or a URL, they are found beside it. */
  externalData?: ExternalData | null;
  /** Replaces the global `fetch`, for tokens and caches. It never gets an address in an origin that a redirect led to. */
  fetch?: Fetch;
  onProgress?: (progress: Progress) => void;
  /** An abort rejects the call with the signal's reason. */
  signal?: AbortSignal;
}

export type ModelJob<T> = (input: Input, driver: Driver) => Promise<T>;

interface Setting {
  needs?: Opening['needs'];
  /** As in the options of a session. */
  worker?: boolean;
  pool?: PoolSize;
  /** The options of this kind of call that change how the model is read. */
  reading?: Partial<ReadOptions>;
}

/** Keeps a model's files open while `use` runs a job on them. */
export async function withModel<T>(
  source: Source,
  options: ModelOptions,
  use: ModelJob<T>,
  { needs = 'all', worker, pool, reading }: Setting = {},
): Promise<T> {
  checkOptions(options);
  const { inputs, method, fetch, onProgress, signal } = options;
  signal?.throwIfAborted();
  // The wasm loads while the model downloads. Nobody waits for it if the model cannot be opened.
  const choosing = chooseEngine(worker, pool);
  choosing.catch(() => {});
  const opening = { needs, fetch, signal, onProgress, held: { bytes: 0 } };
  const model = await openSource(source, 'the model', opening);
  const external = new ExternalFiles(source, options.externalData, opening);
  try {
    const read: Driver['read'] = (location, offset, length) =>
      location === undefined ? model.read(offset, length) : external.read(location, offset, length);
    const input = {
      modelSize: model.size,
      hasExternalData: external.canBeFound,
      isRemote: model.isRemote ?? false,
      options: { inputs, method, ...reading },
    };
    const engine = await abortable(choosing, signal);
    return await use(input as Input, { engine, read, onProgress, signal });
  } finally {
    await Promise.all([model.close?.(), external.close()]);
  }
}
