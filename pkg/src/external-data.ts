// The files in which an ONNX model keeps its weights.

import { platform } from '#platform';
import type { Answer } from './engine/protocol.ts';
import { describe, invalid, LowtorchError } from './error.ts';
import { memoryReader, type Opening, type Reader, type Source } from './source.ts';

/** The one file of a model's weights, or each of them with the path by which the model names it. A string is both. */
export type ExternalData = Source | readonly (string | { path: string; data: Source })[];

const isLocation = (source: unknown): source is string | URL => typeof source === 'string' || source instanceof URL;

export async function openSource(source: Source, what: string, opening: Opening): Promise<Reader> {
  if (source instanceof Blob) return platform.openBlob(source);
  return isLocation(source) ? platform.open(source, opening) : memoryReader(source, what);
}

/** For a small file. */
export async function readWhole(source: Source, what: string, signal: AbortSignal | undefined): Promise<Uint8Array> {
  const reader = await openSource(source, what, { needs: 'all', signal });
  try {
    const answer = await reader.read(0, reader.size);
    return answer instanceof Uint8Array ? answer : await platform.readAll(answer);
  } finally {
    await reader.close?.();
  }
}

const partsOf = (path: string) => path.split(/[/\\]/).filter((part) => part !== '.');

/** Opens each file when it is first read: the one that was given, or else the one beside the model. */
export class ExternalFiles {
  readonly #model: Source;
  readonly #given: ExternalData | undefined;
  readonly #opening: Opening;
  /** One at a time, since a model may have a file for each weight. */
  #current?: { location: string; reader: Reader };

  constructor(model: Source, given: ExternalData | null | undefined, opening: Opening) {
    this.#model = model;
    this.#given = given ?? undefined;
    this.#opening = opening;
  }

  get canBeFound(): boolean {
    return this.#given !== undefined || (isLocation(this.#model) && !/^(data|blob):/i.test(String(this.#model)));
  }

  async read(location: string, offset: number, length: number): Promise<Answer> {
    if (this.#current?.location !== location) {
      const reader = await this.#open(location);
      await this.close();
      this.#current = { location, reader };
    }
    const { reader } = this.#current;
    if (offset + length <= reader.size) return reader.read(offset, length);
    const problem = `${location} ends at byte ${reader.size}, but the model has data up to byte ${offset + length}`;
    throw new LowtorchError('DAMAGED', `${problem}. Check that it belongs to this model, or download it again.`);
  }

  async close(): Promise<void> {
    await this.#current?.reader.close?.();
    this.#current = undefined;
  }

  #open(location: string): Promise<Reader> {
    // Messages from here on, the system's among them, quote the path as it is.
    if (/\p{Cc}/u.test(location)) {
      throw new LowtorchError(
        'DAMAGED',
        `${describe(location)} is not the name of a file. Ask its publisher for a sound file.`,
      );
    }
    const parts = partsOf(location);
    if (Array.isArray(this.#given)) {
      const files = this.#given.map((file) => (typeof file === 'string' ? { path: file, data: file } : file));
      const file = files.find((file) => partsOf(String(file?.path)).join('/') === parts.join('/'));
      if (!file) throw invalid(`the model keeps weights in ${location}. Add { path, data } for it to externalData.`);
      return openSource(file.data, 'the data in externalData', this.#opening);
    }
    if (this.#given !== undefined) {
      if (!this.#current) return openSource(this.#given as Source, 'externalData', this.#opening);
      throw invalid(`the model keeps weights in ${location} too. Pass externalData as a list of { path, data }.`);
    }
    if (parts.some((part) => ['', '..'].includes(part) || /^[a-z]:$/i.test(part))) {
      throw invalid(
        `the weights are in "${location}", outside the model's folder. If you trust it, pass it as externalData.`,
      );
    }
    return platform.openBeside(this.#model as string | URL, parts, this.#opening);
  }
}
