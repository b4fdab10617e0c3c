import { LowtorchError, reasonOf } from '../error.ts';
import plain from '../generated/plain/factory.js';
import relaxed from '../generated/relaxed/factory.js';
import type { Variant } from './variant.ts';

export type Bindings = ReturnType<typeof plain>;

export interface Compiled {
  name: Variant['name'];
  module: WebAssembly.Module;
}

export async function compile(
  { name, url }: Variant,
  load: (url: URL) => Promise<WebAssembly.Module>,
): Promise<Compiled> {
  try {
    return { name, module: await load(new URL(url)) };
  } catch (cause) {
    const advice = 'Check that the file is deployed, and that this runtime allows WebAssembly with SIMD.';
    throw new LowtorchError('INTERNAL', `could not load ${url}: ${reasonOf(cause)}. ${advice}`);
  }
}

/** One instance of the wasm. A trap leaves its memory in an unknown state, so it is never entered again. */
export class Instance {
  readonly bindings: Bindings;
  readonly memory: WebAssembly.Memory;
  #crashed = false;

  /** With the memory of another instance, this is one more thread of that. */
  constructor({ name, module }: Compiled, shared?: WebAssembly.Memory) {
    this.bindings = { plain, relaxed }[name]();
    this.memory = this.enter(() => this.bindings.initSync({ module, memory: shared })).memory;
  }

  get crashed(): boolean {
    return this.#crashed;
  }

  /** Every call into the wasm goes through here. */
  enter<T>(call: () => T): T {
    if (this.#crashed) throw lost();
    try {
      return call();
    } catch (cause) {
      this.#crashed = true;
      const advice = 'This is a bug in lowtorch, unless memory ran out: please report it, with the model if you can.';
      throw new LowtorchError('INTERNAL', `the wasm crashed: ${reasonOf(cause)}. ${advice}`);
    }
  }

  /** Good only until the next call, which may grow the memory. */
  view(address: number, length: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, address, length);
  }
}

export function lost(): LowtorchError {
  return new LowtorchError('INTERNAL', 'a crash in another call ended this work. Start it again, in a new session.');
}
