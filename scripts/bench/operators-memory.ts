// The entry of a worker that runs one model in a fresh instance of the wasm, and tells how much memory that took.

import { InferenceSession } from 'lowtorch';
import type { Tensors } from './duel.ts';

export interface Trial {
  model: Uint8Array;
  feeds: Tensors;
}

export interface Footprint {
  /** By how many bytes the runs grew the wasm's memory, beyond the loaded session. */
  growth: number;
  /** The bytes of the feeds, the weights and the outputs. */
  operands: number;
}

/** Runs hand buffers on to each other, and that has settled by the third. */
const RUNS = 3;

let memory: WebAssembly.Memory;
WebAssembly.Memory = class extends WebAssembly.Memory {
  constructor(limits: WebAssembly.MemoryDescriptor) {
    super(limits);
    memory = this;
  }
};

const bytesOf = ({ type, data }: Tensors[string]) => (type === 'string' ? data.join('').length : data.byteLength);
const totalBytes = (tensors: Tensors) => Object.values(tensors).reduce((sum, tensor) => sum + bytesOf(tensor), 0);

async function measure({ model, feeds }: Trial): Promise<Footprint> {
  const session = await InferenceSession.create(model, { worker: false });
  const loaded = memory.buffer.byteLength;
  let outputs: Tensors = {};
  for (let run = 0; run < RUNS; run++) outputs = await session.run(feeds);
  // A model of one node is nothing but its weights, to within a few hundred bytes.
  return {
    growth: memory.buffer.byteLength - loaded,
    operands: model.length + totalBytes(feeds) + totalBytes(outputs),
  };
}

addEventListener('message', ({ data }) =>
  measure(data)
    .catch(String)
    .then((answer) => postMessage(answer)),
);
