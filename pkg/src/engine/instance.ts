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

/** A panic throws its message. So the bare trap is Rust's abort, which it calls when an allocation fails. */
function crash(cause: unknown): LowtorchError {
  const reason = reasonOf(cause);
  const isAbort = cause instanceof WebAssembly.RuntimeError && /unreachable/i.test(reason);
  if (isAbort || /capacity overflow|allocation failed|could not allocate|out of memory/i.test(reason)) {
    return new LowtorchError('LIMIT', 'memory ran out. Release other sessions, or use a smaller model or input.');
  }
  const advice = 'This is a bug in lowtorch: please report it, with the model if you can.';
  return new LowtorchError('INTERNAL', `the wasm crashed: ${reason}. ${advice}`);
}

/** One instance of the wasm. A trap leaves its memory in an unknown state, so it is never entered again. */
export class Instance {
  readonly bindings: Bindings;
  readonly memory: WebAssembly.Memory;
  #crashed = false;
  #dtypes?: string[];

  private constructor(bindings: Bindings, memory: WebAssembly.Memory) {
    this.bindings = bindings;
    this.memory = memory;
  }

  /**
   * With the memory of another instance, this is one more thread of that. It is asynchronous because Chromium's main
   * thread may not instantiate a large module in any other way.
   */
  static async of({ name, module }: Compiled, shared?: WebAssembly.Memory): Promise<Instance> {
    const bindings = { plain, relaxed }[name]();
    try {
      const { memory } = await bindings.default({ module_or_path: module, memory: shared });
      return new Instance(bindings, memory);
    } catch (cause) {
      throw crash(cause);
    }
  }

  get dtypes(): string[] {
    this.#dtypes ??= this.enter(() => this.bindings.dtypes());
    return this.#dtypes;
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
      throw crash(cause);
    }
  }

  /** Good only until the next call, which may grow the memory. */
  view(address: number, length: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, address, length);
  }
}

export function lost(): LowtorchError {
  return new LowtorchError(
    'INTERNAL',
    'an earlier call crashed or ran out of memory, which ended this work. Start it again, in a new session.',
  );
}
