// Outputs that stay in the engine, so that feeding them to the next run copies nothing.

import type { Engine } from './engine/protocol.ts';
import { describe, invalid } from './error.ts';
import type { RawTensor } from './generated/types.js';
import { perform } from './job.ts';
import { disposed, fromRaw, Tensor, type TensorType } from './tensor.ts';

/** The engine's copy of a tensor. It lives while the tensor, or a run that is to read it, has a claim. */
export class Holding {
  readonly engine: Engine;
  readonly id: number;
  #claims = 1;

  constructor(engine: Engine, id: number) {
    this.engine = engine;
    this.id = id;
  }

  claim(): void {
    this.#claims++;
  }

  release(): void {
    if (--this.#claims === 0) this.engine.dropHeld(this.id);
  }
}

/** Frees the tensors that their owners forgot to dispose of. */
const forgotten = new FinalizationRegistry((holding: Holding) => holding.release());

export class EngineTensor {
  readonly type: TensorType;
  readonly dims: readonly number[];
  #holding?: Holding;
  /** It is set once `getData(true)` has taken the data out of the engine. */
  #fetched?: Tensor;

  constructor({ type, dims }: RawTensor, holding: Holding) {
    this.type = type;
    this.dims = dims;
    this.#holding = holding;
    forgotten.register(this, holding, this);
  }

  /** What a run on `engine` is to read for a feed, if the feed is in an engine. */
  static holdingOf(value: unknown, engine: Engine, name: string): Holding | undefined {
    const holding = value instanceof EngineTensor ? value.#holding : undefined;
    if (!holding || holding.engine === engine) return holding;
    throw invalid(
      `the input ${describe(name)} is in the engine of a session whose option worker differs. ` +
        'Give both sessions the same, or call getData(true) on it first.',
    );
  }

  get location(): Tensor.DataLocation {
    if (this.#holding) return 'engine';
    return this.#fetched ? 'cpu' : 'none';
  }

  get data(): Tensor.DataType {
    if (this.#holding) throw invalid("this tensor's data is in the engine. Call await tensor.getData() for a copy.");
    return (this.#fetched ?? disposed()).data;
  }

  async getData(releaseData = false): Promise<Tensor.DataType> {
    const holding = this.#holding;
    if (!holding) return this.data;
    holding.claim();
    const reading = perform({ kind: 'held', id: holding.id }, { engine: holding.engine });
    const [raw] = await reading.finally(() => holding.release());
    const copy = fromRaw(raw as RawTensor);
    if (releaseData && this.#holding) {
      this.dispose();
      this.#fetched = copy;
    }
    return copy.data;
  }

  dispose(): void {
    forgotten.unregister(this);
    this.#holding?.release();
    this.#holding = this.#fetched = undefined;
  }
}

// The other members of a tensor follow from those above.
Object.setPrototypeOf(EngineTensor.prototype, Tensor.prototype);
