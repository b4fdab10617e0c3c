import { abortable } from '../job.ts';

const FIRST_WAIT_MILLISECONDS = 250;
const MAX_RETRIES = 4;
/** A server that asks for more is not waited for. */
export const MAX_WAIT_MILLISECONDS = 60_000;

/** Counts the failures of one read since it last made progress. */
export class Retries {
  readonly #signal: AbortSignal;
  #failures = 0;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  reset(): void {
    this.#failures = 0;
  }

  /** Waits twice as long each time, or as long as the server asks. Gives `false` at once if it is time to give up. */
  async wait({ asked = 0, most = MAX_RETRIES } = {}): Promise<boolean> {
    if (this.#failures >= most || asked > MAX_WAIT_MILLISECONDS) return false;
    const milliseconds = Math.max(asked, FIRST_WAIT_MILLISECONDS * 2 ** this.#failures++);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const over = new Promise((resolve) => {
      timer = setTimeout(resolve, milliseconds);
    });
    await abortable(over, this.#signal).finally(() => clearTimeout(timer));
    return true;
  }
}
