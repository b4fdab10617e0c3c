import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { invalid, reasonOf } from '../error.ts';

/** A file that appears whole or not at all: it is written under a temporary name, and then renamed. */
export class OutputFile {
  readonly stream = new WritableStream<Uint8Array>({
    write: (chunk) => {
      this.#descriptor ??= openSync(this.#temporary, 'wx');
      appendFileSync(this.#descriptor, chunk);
    },
  });
  readonly #path: string;
  readonly #temporary: string;
  #descriptor?: number;

  constructor(path: string) {
    this.#path = path;
    this.#temporary = join(dirname(path), `.lowtorch-${randomUUID()}.tmp`);
  }

  /** Puts the file in place, unless nothing was written. */
  commit(): void {
    try {
      if (this.#close()) renameSync(this.#temporary, this.#path);
    } catch (cause) {
      rmSync(this.#temporary);
      throw invalid(`could not write ${this.#path}: ${reasonOf(cause)}. Choose another output.`, { cause });
    }
  }

  discard(): void {
    if (this.#close()) rmSync(this.#temporary);
  }

  #close(): boolean {
    const descriptor = this.#descriptor;
    this.#descriptor = undefined;
    if (descriptor !== undefined) closeSync(descriptor);
    return descriptor !== undefined;
  }
}
