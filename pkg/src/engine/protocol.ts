// What passes between the driver and the engine. All of it can be posted to a worker.

import type {
  File,
  Input,
  InspectOptions,
  LoadOptions,
  ModelInfo,
  Progress,
  RawTensor,
  Report,
  Sizes,
  StepProfile,
  Traced,
  ValueInfo,
  WeightSelection,
  WeightStatistics,
  WriteOptions,
} from '../generated/types.js';
import type { SpareMemory } from './spare-memory.ts';

/** `bytes` is empty if the data is already in the inbox of the index `inbox`, or is the engine's tensor `held`. */
export type Feeds = [name: string, tensor: RawTensor & { inbox?: number; held?: number }][];

export type Task =
  | { kind: 'convert'; input: Input; options: WriteOptions }
  | { kind: 'inspect'; input: Input; options: InspectOptions }
  | { kind: 'weights'; input: Input; selection: WeightSelection }
  | { kind: 'operators' }
  /** Only loads the wasm. With `pool`, threads start too, for a session whose model is still on its way. */
  | { kind: 'prepare'; pool?: PoolSize }
  | { kind: 'load'; input: Input; load: LoadOptions; threads: number | undefined }
  | { kind: 'example'; session: number; sizes: Sizes }
  /** Reads a tensor that the engine holds. */
  | { kind: 'held'; id: number }
  /** The engine holds on to each output that has an id other than 0. */
  | ({ kind: 'run'; ids?: number[] } & Feeding)
  | ({ kind: 'profile' } & Feeding)
  | ({ kind: 'trace' } & Feeding);

export interface PoolSize {
  threads: number | undefined;
}

interface Feeding {
  session: number;
  /** They may be views of the caller's arrays, so `start` copies them before it returns. */
  feeds: Feeds;
  /** The feeds are the engine's to keep. */
  areCopies?: boolean;
}

export interface SessionHandle {
  /** A session keeps the id of the job that loaded it. */
  id: number;
  inputs: ValueInfo[];
  outputs: ValueInfo[];
  threads: number;
}

export interface Results {
  convert: Report;
  inspect: ModelInfo;
  weights: WeightStatistics[];
  operators: string[];
  prepare: undefined;
  load: SessionHandle;
  example: RawTensor[];
  held: RawTensor[];
  run: RawTensor[];
  profile: StepProfile[];
  trace: [RawTensor[], Traced[]];
}

export type Request =
  /** `location` names a file of weights. Without it, the model itself is read. */
  | { kind: 'read'; location: string | undefined; offset: number; length: number }
  /** The bytes may be a view of the wasm's memory, so copy them before the job goes on. */
  | { kind: 'write'; file: File; bytes: Uint8Array }
  | { kind: 'progress'; progress: Progress }
  /** `inboxes` are views of shared memory for the feeds of the session's next run. They are good until that starts. */
  | { kind: 'done'; value: unknown; inboxes?: Uint8Array[]; spareBytes?: number };

/** In Node. All of its threads share their file descriptors. */
export interface OpenFile {
  descriptor: number;
  size: number;
  path: string;
}

/**
 * The bytes that a read asked for, or else the whole file. A list has those bytes in pieces, and may go on beyond them.
 * It stays good, so the engine answers its next reads from it where it can.
 */
export type Answer = Uint8Array | Uint8Array[] | Blob | OpenFile;

/** A whole file, as the engine reads it. */
export interface Reads {
  size: number;
  /** In one or more pieces, which are good until the next read. */
  read(offset: number, length: number): Promise<Uint8Array[]>;
}

/** `start` and `resume` work until the job needs its driver, or is done. */
export interface Engine {
  readonly spare: SpareMemory;
  start(id: number, task: Task): Promise<Request>;
  resume(id: number, answer: Answer | undefined): Promise<Request>;
  /** Cancels a job or frees a session. An id that is gone already is fine. */
  drop(id: number): void;
  /** Frees a tensor that it holds. */
  dropHeld(id: number): void;
}
