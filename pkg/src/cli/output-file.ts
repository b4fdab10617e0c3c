import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, existsSync, openSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { invalid, reasonOf } from '../error.ts';
import { UsageError } from './command.ts';

/** Links, and file systems that ignore case, give one file several names. */
function areSameFile(first: string, second: string): boolean {
  if (resolve(first) === resolve(second)) return true;
  const [a, b] = [first, second].map((path) => existsSync(path) && statSync(path, { bigint: true }));
  return Boolean(a && b && a.dev === b.dev && a.ino === b.ino);
}

/** `sources` are the files that the command reads. */
export function checkOutput(output: string, sources: (string | undefined)[]): void {
  const replaced = sources.find((source) => source !== undefined && areSameFile(output, source));
  if (replaced) throw new UsageError(`the output would replace ${replaced}. Choose another name.`);
  if (!existsSync(dirname(output)))
    throw new UsageError(`the folder ${dirname(output)} does not exist. Create it first.`);
  // Renaming over a device such as /dev/null would replace it.
  if (!output || (existsSync(output) && !statSync(output).isFile())) {
    throw new UsageError(`"${output}" is not a regular file. Give -o the name of a file.`);
  }
}

/** Ctrl-C leaves no temporary file, and still ends the process by its signal. */
export function discardOnSignal(files: OutputFile[]): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.once(signal, () => {
      for (const file of files) file.discard();
      process.kill(process.pid, signal);
    });
  }
}

/** A file that appears whole or not at all: it is written under a temporary name, and then renamed. */
export class OutputFile {
  readonly stream = new WritableStream<Uint8Array>({ write: (chunk) => this.write(chunk) });
  readonly #path: string;
  readonly #temporary: string;
  #descriptor?: number;

  constructor(path: string) {
    this.#path = path;
    this.#temporary = join(dirname(path), `.lowtorch-${randomUUID()}.tmp`);
  }

  write(chunk: Uint8Array): void {
    try {
      this.#descriptor ??= openSync(this.#temporary, 'wx');
      appendFileSync(this.#descriptor, chunk);
    } catch (cause) {
      this.discard();
      throw this.#failure(cause);
    }
  }

  /** Puts the file in place, unless nothing was written. */
  commit(): void {
    try {
      if (this.#close()) renameSync(this.#temporary, this.#path);
    } catch (cause) {
      rmSync(this.#temporary);
      throw this.#failure(cause);
    }
  }

  discard(): void {
    if (this.#close()) rmSync(this.#temporary);
  }

  #failure(cause: unknown): Error {
    return invalid(`could not write ${this.#path}: ${reasonOf(cause)}. Choose another output.`, { cause });
  }

  #close(): boolean {
    const descriptor = this.#descriptor;
    this.#descriptor = undefined;
    if (descriptor !== undefined) closeSync(descriptor);
    return descriptor !== undefined;
  }
}
