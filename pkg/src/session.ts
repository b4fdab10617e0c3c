import type { Engine, Results, SessionHandle, Task } from './engine/protocol.ts';
import { describe, invalid } from './error.ts';
import { freedWhenForgotten, unwatch } from './forgotten.ts';
import type { StepProfile, ValueInfo } from './generated/types.js';
import { abortable, newId, perform } from './job.ts';
import { type ModelJob, type ModelOptions, withModel } from './model.ts';
import { defaultThreads } from './onnxruntime/env.ts';
import { type Fetches, fetched, isFetches, wantedOutputs } from './onnxruntime/fetches.ts';
import { FixedSizes } from './onnxruntime/fixed-sizes.ts';
import {
  type OrtRunOptions,
  type OrtSessionOptions,
  type ExecutionProviderConfig as Provider,
  refuseRunOptions,
  refuseSessionOptions,
  roundsActivations,
} from './onnxruntime/options.ts';
import { checkOptions } from './options.ts';
import { keptOutputs, loadOptionsFor, type OutputLocations, outputOf, rawFeeds } from './output-locations.ts';
import { partOfBuffer, type Source } from './source.ts';
import { byName, Tensor, type TensorType } from './tensor.ts';
import { Turns } from './turns.ts';

export interface SessionOptions extends ModelOptions, OrtSessionOptions {
  /** The default is one for each core, up to 8. `session.threads` says how many are used. */
  threads?: number;
  /** `false` loads and runs on the calling thread alone. That is the default where no worker can be started. */
  worker?: boolean;
  /** `false` runs without checking the export's conditions, so other sizes may give wrong results. */
  guards?: boolean;
  /** `'engine'` keeps all outputs there, and a map keeps some. Feeding such a tensor copies nothing. */
  preferredOutputLocation?: OutputLocations;
}

export interface RunOptions extends OrtRunOptions {
  /** An abort rejects the run with the signal's reason. */
  signal?: AbortSignal;
}

/** An input or output, as in onnxruntime-web. A dynamic size is a string. */
export interface ValueMetadata {
  readonly name: string;
  readonly isTensor: true;
  readonly type: TensorType;
  readonly shape: readonly (number | string)[];
}

interface Speed {
  milliseconds: number;
  flops: number;
  /** Billions of them in a second. It is 0 for a time too short for the clock. */
  gflops: number;
}

/** The totals, and each step in the order in which it ran. */
export interface Profile extends Speed {
  steps: (StepProfile & Speed)[];
}

function speedOf({ milliseconds, flops }: Omit<Speed, 'gflops'>): Speed {
  return { milliseconds, flops, gflops: milliseconds > 0 ? flops / milliseconds / 1e6 : 0 };
}

/** Most runs have none, and checking them would be a good part of a tiny model's time. */
const NO_OPTIONS: RunOptions = {};

type Feeds = Readonly<Record<string, Tensor>>;
type Aliases = { session: SessionOptions; run: RunOptions; metadata: ValueMetadata };

/** onnxruntime-web's names. */
export declare namespace InferenceSession {
  type SessionOptions = Aliases['session'];
  type RunOptions = Aliases['run'];
  type ValueMetadata = Aliases['metadata'];
  type TensorValueMetadata = ValueMetadata;
  type ExecutionProviderConfig = Provider;
  type OnnxValueMapType = Feeds;
  type FeedsType = Feeds;
  type FetchesType = Fetches;
  type ReturnType = Feeds;
}

/** A model that is loaded and ready to run, as in onnxruntime-web. */
export class InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  /** How many threads a run uses. */
  readonly threads: number;
  readonly #engine: Engine;
  readonly #id: number;
  readonly #fixedSizes: FixedSizes;
  /** Whether each output stays in the engine, unless none does. */
  readonly #kept?: boolean[];
  /** A session has one set of buffers, so its runs take turns. */
  readonly #turns = new Turns();
  #released = false;

  private constructor(engine: Engine, { id, inputs, outputs, threads }: SessionHandle, options: SessionOptions) {
    const sizes = new FixedSizes(inputs, options.freeDimensionOverrides);
    const metadataOf = (value: ValueInfo): ValueMetadata => ({
      name: value.name,
      isTensor: true,
      type: value.type,
      shape: sizes.shapeOf(value),
    });
    const kept = keptOutputs(outputs, loadOptionsFor(options.preferredOutputLocation));
    this.#kept = kept.includes(true) ? kept : undefined;
    this.#fixedSizes = sizes;
    this.threads = threads;
    this.#engine = engine;
    this.#id = id;
    this.inputNames = Object.freeze(inputs.map(({ name }) => name));
    this.outputNames = Object.freeze(outputs.map(({ name }) => name));
    this.inputMetadata = Object.freeze(inputs.map(metadataOf));
    this.outputMetadata = Object.freeze(outputs.map(metadataOf));
  }

  /** Loads a PyTorch file or an `.onnx` file. */
  static create(source: Source, options?: SessionOptions): Promise<InferenceSession>;
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: SessionOptions,
  ): Promise<InferenceSession>;
  static async create(source: Source, options: SessionOptions | number = {}, length?: number, last?: SessionOptions) {
    if (typeof options === 'number') return InferenceSession.create(partOfBuffer(source, options, length), last);
    checkOptions(options);
    refuseSessionOptions(options);
    const { threads = defaultThreads(), worker, guards } = options;
    const load = { ...loadOptionsFor(options.preferredOutputLocation), roundsActivations: roundsActivations(options) };
    const job: ModelJob<InferenceSession> = async (input, driver) => {
      const handle = await perform({ kind: 'load', input, load, threads }, driver);
      try {
        return freedWhenForgotten(
          new InferenceSession(driver.engine, handle, options),
          driver.engine,
          handle.id,
          input.modelSize,
        );
      } catch (error) {
        driver.engine.drop(handle.id);
        throw error;
      }
    };
    return withModel(source, options, job, { worker, pool: { threads }, reading: { guards } });
  }

  /** Runs the model on one tensor per input name. The feeds are copied before this returns. */
  run(feeds: Feeds, options?: RunOptions): Promise<Record<string, Tensor>>;
  /** Gives only the outputs that `fetches` names. */
  run(feeds: Feeds, fetches: Fetches, options?: RunOptions): Promise<Record<string, Tensor>>;
  async run(feeds: Feeds, second: Fetches | RunOptions = NO_OPTIONS, third?: RunOptions) {
    const wanted = isFetches(second) ? wantedOutputs(second, this.outputNames) : undefined;
    const options = third ?? (wanted ? NO_OPTIONS : (second as RunOptions));
    // An output that is not wanted, or that is to fill a target, does not stay.
    const stays = (name?: string) => !wanted || wanted.some(([own, target]) => own === name && !target);
    const ids = this.#kept?.map((isKept, index) => (isKept && stays(this.outputNames[index]) ? newId() : 0));
    try {
      const raw = await this.#start('run', feeds, options, ids);
      const tensors = raw.map((output, index) => [
        this.outputNames[index],
        outputOf(output, this.#engine, ids?.[index] ?? 0),
      ]);
      const outputs = Object.fromEntries(tensors);
      return wanted ? fetched(wanted, outputs) : outputs;
    } catch (error) {
      // A run that was aborted may still be about to end.
      if (ids)
        this.#turns.take(async () => {
          for (const id of ids) this.#engine.dropHeld(id);
        });
      throw error;
    }
  }

  /** Runs the model twice, and tells where the time of the second run went. */
  async profile(feeds: Feeds, options: RunOptions = {}): Promise<Profile> {
    const steps = (await this.#start('profile', feeds, options)).map((step) => ({ ...step, ...speedOf(step) }));
    const total = (key: 'milliseconds' | 'flops') => steps.reduce((sum, step) => sum + step[key], 0);
    return { ...speedOf({ milliseconds: total('milliseconds'), flops: total('flops') }), steps };
  }

  /** Feeds for `run`: the inputs that a `.pt2` file was exported with if they fit `inputMetadata`, or else plain ones. */
  async exampleInputs(): Promise<Record<string, Tensor>> {
    this.#checkAlive();
    const task = { kind: 'example', session: this.#id, sizes: this.#fixedSizes.all() } as const;
    return byName(this.inputNames, await this.#turns.take(() => perform(task, { engine: this.#engine })));
  }

  /** Frees the model, once the runs that were already started have ended. */
  async release(): Promise<void> {
    this.#released = true;
    unwatch(this);
    await this.#turns.take(async () => this.#engine.drop(this.#id));
  }

  #start<Kind extends 'run' | 'profile'>(kind: Kind, feeds: Feeds, options: RunOptions, ids?: number[]) {
    this.#checkAlive();
    if (options !== NO_OPTIONS) checkOptions(options);
    refuseRunOptions(options);
    if (typeof feeds !== 'object' || feeds === null || Symbol.iterator in feeds || feeds instanceof Tensor) {
      const example = this.inputNames.map((name) => `${describe(name)}: tensor`).join(', ');
      throw invalid(`run takes an object such as { ${example} }, but got ${describe(feeds)}.`);
    }
    const { signal } = options;
    const [raw, holdings] = rawFeeds(feeds, this.#engine);
    this.#fixedSizes.check(raw);
    // A run that starts at once copies its feeds into the wasm. One that must wait keeps its own copies meanwhile.
    const largeRuns = this.#engine.spare.turnsOf(this.#id);
    const areCopies = this.#turns.isTaken || (largeRuns?.isTaken ?? false);
    if (areCopies) for (const [, tensor] of raw) tensor.bytes = tensor.bytes.slice();
    const task = { kind, session: this.#id, feeds: raw, areCopies, ids } as Task & { kind: Kind };
    // The caller may dispose of a feed as soon as this returns.
    for (const holding of holdings) holding.claim();
    const work = () => {
      const running = perform(task, { engine: this.#engine, signal });
      for (const holding of holdings) holding.release();
      return running;
    };
    return abortable(this.#turns.take(largeRuns ? () => largeRuns.take(work) : work), signal) as Promise<Results[Kind]>;
  }

  #checkAlive(): void {
    if (this.#released) throw invalid('this session was released. Create a new one.');
  }
}
