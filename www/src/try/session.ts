import { InferenceSession, LowtorchError, Tensor } from 'lowtorch';
import { useEffect, useMemo } from 'preact/hooks';
import type { OpenModel } from '../ui/model.ts';
import type { Controls } from '../ui/work.ts';
import { cacheOf } from './language/cache.ts';

/** A model's session, which is made at first need. */
export class LazySession {
  readonly #model: OpenModel;
  #session?: InferenceSession;
  #lastOpening: Promise<unknown> = Promise.resolve();
  hasRun = false;

  constructor(model: OpenModel) {
    this.#model = model;
  }

  async use<T>(controls: Controls, work: (session: InferenceSession) => Promise<T>): Promise<T> {
    // Two users must not load the model twice.
    const opening = this.#lastOpening.then(() => this.#open(controls));
    this.#lastOpening = opening.catch(() => {});
    try {
      const session = await opening;
      controls.onProgress();
      return await work(session);
    } catch (error) {
      // No session outlives a crash of the wasm.
      if (error instanceof LowtorchError && error.code === 'INTERNAL') this.release();
      throw error;
    }
  }

  release(): void {
    this.#session?.release();
    this.#session = undefined;
    this.hasRun = false;
  }

  async #open(controls: Controls): Promise<InferenceSession> {
    controls.signal.throwIfAborted();
    if (this.#session) return this.#session;
    const { source, options, info } = this.#model;
    const preferredOutputLocation = cacheOf(info).length > 0 ? 'engine' : 'cpu';
    const created = await InferenceSession.create(source, { ...options, ...controls, preferredOutputLocation });
    // Nobody else would release one that arrives after a cancel.
    if (controls.signal.aborted) await created.release();
    controls.signal.throwIfAborted();
    this.#session = created;
    return created;
  }
}

/** Other input sizes need another session. Each is released when it is replaced, or when the component goes. */
export function useSession(model: OpenModel): LazySession {
  const session = useMemo(() => new LazySession(model), [JSON.stringify(model.options.inputs ?? null)]);
  useEffect(() => () => session.release(), [session]);
  return session;
}

/** Brings an output back, if it has stayed in the engine. */
export async function fetched(tensor: Tensor): Promise<Tensor> {
  if (tensor.location !== 'engine') return tensor;
  return new Tensor(tensor.type, await tensor.getData(true), tensor.dims);
}
