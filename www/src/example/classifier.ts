import { InferenceSession, Tensor } from 'lowtorch';
import { softmax } from '../ui/softmax.ts';
import { SIDE, type Stroke, toImage } from './strokes.ts';

export async function fetchExample(signal: AbortSignal): Promise<File> {
  const response = await fetch(new URL('./digits.pt2', import.meta.url), { signal });
  if (!response.ok) throw new Error(`The server answered ${response.status}. Reload the page.`);
  return new File([await response.blob()], 'digits.pt2');
}

/** Loads the model at the first drawing. */
export class Classifier {
  readonly #lifetime = new AbortController();
  #session?: Promise<InferenceSession>;

  /** The probability of each digit. */
  async classify(strokes: readonly Stroke[], signal: AbortSignal): Promise<number[]> {
    this.#session ??= this.#load();
    const session = await this.#session;
    signal.throwIfAborted();
    const outputs = await session.run({ image: new Tensor('float32', toImage(strokes), [1, 1, SIDE, SIDE]) });
    return [...softmax(Object.values(outputs)[0]?.data as Float32Array)];
  }

  release(): void {
    this.#lifetime.abort();
    this.#session?.then((session) => session.release()).catch(() => {});
  }

  async #load(): Promise<InferenceSession> {
    const { signal } = this.#lifetime;
    try {
      return await InferenceSession.create(await fetchExample(signal), { signal, threads: 1 });
    } catch (error) {
      // The next drawing tries again.
      this.#session = undefined;
      throw error;
    }
  }
}
