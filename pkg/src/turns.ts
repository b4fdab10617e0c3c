/** Lets pieces of work run one after another. */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();
  #unfinished = 0;

  get isTaken(): boolean {
    return this.#unfinished > 0;
  }

  /** Work that has nothing to wait for starts before this returns. */
  take<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#unfinished++ > 0 ? this.#last.then(work) : work();
    // The queue must keep neither a failure nor the last result.
    const finish = () => void this.#unfinished--;
    this.#last = result.then(finish, finish);
    return result;
  }
}
