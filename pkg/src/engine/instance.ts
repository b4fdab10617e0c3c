import { LowtorchError, reasonOf } from '../error.ts';
import plain from '../generated/plain/factory.js';
import relaxed from '../generated/relaxed/factory.js';
import { reserveMemory } from './memory.ts';
import type { Variant } from './variant.ts';

export type Bindings = ReturnType<typeof plain>;

/** The words of an instance's memory through which another thread reaches it while it computes. */
export interface Signals {
  /** The table of src/kernels/cancel.rs. */
  cancelledJobs: Uint32Array;
  /** The flag of src/kernels/interlude.rs. */
  runsAreWaiting: Uint32Array;
}

export interface Compiled {
  name: Variant['name'];
  module: WebAssembly.Module;
}

function adviceFor(failure: unknown): string {
  if (!(failure instanceof WebAssembly.CompileError || failure instanceof EvalError)) {
    return 'Check that the file is deployed, and that it can be reached from here.';
  }
  if (/content security|\bCSP\b|unsafe-eval/i.test(failure.message)) {
    return "Add 'wasm-unsafe-eval' to script-src in the content security policy.";
  }
  if (/disallowed by embedder/i.test(failure.message)) return 'This runtime does not let programs compile WebAssembly.';
  if (/magic/i.test(failure.message))
    return 'The server sent something else, such as a page. Check that the file is deployed.';
  return 'lowtorch needs WebAssembly with SIMD and atomics. Update the browser or the runtime.';
}

export async function compile(
  { name, url }: Variant,
  load: (url: URL) => Promise<WebAssembly.Module>,
): Promise<Compiled> {
  try {
    return { name, module: await load(new URL(url)) };
  } catch (cause) {
    throw new LowtorchError('INTERNAL', `could not load ${url}: ${reasonOf(cause)}. ${adviceFor(cause)}`);
  }
}

/** A panic throws its message. So the bare trap is Rust's abort, which it calls when an allocation fails. */
function crash(cause: unknown, memoryNote: string): LowtorchError {
  if (cause instanceof LowtorchError) return cause;
  const reason = reasonOf(cause);
  const isAbort = cause instanceof WebAssembly.RuntimeError && /unreachable/i.test(reason);
  if (isAbort || /capacity overflow|allocation failed|could not allocate|out of memory/i.test(reason)) {
    return new LowtorchError(
      'LIMIT',
      `memory ran out. Release other sessions, or use a smaller model or input.${memoryNote}`,
    );
  }
  const advice = 'This is a bug in lowtorch: please report it, with the model if you can.';
  return new LowtorchError('INTERNAL', `the wasm crashed: ${reason}. ${advice}`);
}

/** One instance of the wasm. A trap leaves its memory in an unknown state, so it is never entered again. */
export class Instance {
  readonly bindings: Bindings;
  readonly memory: WebAssembly.Memory;
  /** What to add to a message that memory has run out. */
  readonly memoryNote: string;
  #crashed = false;
  #dtypes?: string[];

  private constructor(bindings: Bindings, memory: WebAssembly.Memory, memoryNote: string) {
    this.memoryNote = memoryNote;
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
      const { memory, note } = shared ? { memory: shared, note: '' } : reserveMemory(bindings.initialPages);
      await bindings.default({ module_or_path: module, memory });
      return new Instance(bindings, memory, note);
    } catch (cause) {
      const reason = `the wasm could not start: ${reasonOf(cause)}`;
      if (cause instanceof RangeError)
        throw new LowtorchError(
          'LIMIT',
          `${reason}. This runtime has no memory left for it. Close other tabs or programs.`,
        );
      throw new LowtorchError('INTERNAL', `${reason}. Check that lowtorch's scripts and wasm are of one release.`);
    }
  }

  get dtypes(): string[] {
    this.#dtypes ??= this.enter(() => this.bindings.dtypes());
    return this.#dtypes;
  }

  get crashed(): boolean {
    return this.#crashed;
  }

  /** `admit` is called in the middle of long work, for as long as the flag of waiting runs is raised. */
  signals(admit: (flag: Uint32Array) => void): Signals {
    const [address, length] = this.enter(() => this.bindings.cancelledJobs());
    const host = () => {
      admit(runsAreWaiting);
      if (this.#crashed) throw lost();
    };
    const flag = this.enter(() => this.bindings.hostGuests(host));
    const runsAreWaiting = new Uint32Array(this.memory.buffer, flag, 1);
    return { cancelledJobs: new Uint32Array(this.memory.buffer, address, length), runsAreWaiting };
  }

  /** Every call into the wasm goes through here. */
  enter<T>(call: () => T): T {
    if (this.#crashed) throw lost();
    try {
      return call();
    } catch (cause) {
      this.#crashed = true;
      throw crash(cause, this.memoryNote);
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
