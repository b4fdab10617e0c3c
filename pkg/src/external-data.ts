// The files in which an ONNX model keeps its weights.

import { platform } from '#platform';
import type { Answer } from './engine/protocol.ts';
import { fill } from './engine/windowed-reads.ts';
import { describe, invalid, LowtorchError } from './error.ts';
import { openResponse, openUrl, remoteBeside } from './http/open.ts';
import {
  isRequest,
  isResponse,
  isUrl,
  locationOf,
  memoryReader,
  type Opening,
  type Reader,
  type Source,
} from './source.ts';

/** The one file of a model's weights, or each of them with the path by which the model names it. A string is both. */
export type ExternalData = Source | readonly (string | { path: string; data: Source })[];

/** A model may have a file for each weight, and a process has few descriptors. */
const MAX_OPEN_FILES = 16;

export async function openSource(source: Source, what: string, opening: Opening): Promise<Reader> {
  if (source instanceof Blob) return platform.openBlob(source);
  if (isResponse(source)) return { ...(await openResponse(source, opening, platform.network)), isRemote: true };
  const location = locationOf(source);
  if (location === undefined) return memoryReader(source, what);
  if (platform.files && !isUrl(location)) return platform.files.open(location as string | URL);
  return openUrl(location, opening, platform.network);
}

/** For a small file. */
export async function readWhole(
  source: Source,
  what: string,
  { signal, fetch }: Pick<Opening, 'signal' | 'fetch'>,
): Promise<Uint8Array> {
  const reader = await openSource(source, what, { needs: 'all', signal, fetch, held: { bytes: 0 } });
  try {
    const answer = await reader.read(0, reader.size);
    if (Array.isArray(answer)) return fill(new Uint8Array(reader.size), answer);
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
  /** By location, with the one that was read last at the end. */
  readonly #readers = new Map<string, Reader>();

  constructor(model: Source, given: ExternalData | null | undefined, opening: Opening) {
    this.#model = model;
    this.#given = given ?? undefined;
    this.#opening = opening;
  }

  get canBeFound(): boolean {
    const location = locationOf(this.#model);
    const url = isRequest(location) ? location.url : location;
    return this.#given !== undefined || (url !== undefined && !/^(data|blob):/i.test(String(url)));
  }

  async read(location: string, offset: number, length: number): Promise<Answer> {
    const reader = this.#readers.get(location) ?? (await this.#open(location));
    this.#readers.delete(location);
    this.#readers.set(location, reader);
    if (this.#readers.size > MAX_OPEN_FILES) await this.#closeOldest();
    if (offset + length <= reader.size) return reader.read(offset, length);
    const problem = `${location} ends at byte ${reader.size}, but the model has data up to byte ${offset + length}`;
    throw new LowtorchError('DAMAGED', `${problem}. Check that it belongs to this model, or download it again.`);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#readers.values()].map((reader) => reader.close?.()));
    this.#readers.clear();
  }

  /** Remote files stay open, so that none is fetched twice. */
  async #closeOldest(): Promise<void> {
    const local = [...this.#readers].filter(([, { isRemote }]) => !isRemote);
    for (const [location, reader] of local.slice(0, -MAX_OPEN_FILES)) {
      this.#readers.delete(location);
      await reader.close?.();
    }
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
      if (this.#readers.size === 0) return openSource(this.#given as Source, 'externalData', this.#opening);
      throw invalid(`the model keeps weights in ${location} too. Pass externalData as a list of { path, data }.`);
    }
    if (parts.some((part) => ['', '..'].includes(part) || /^[a-z]:$/i.test(part))) {
      throw invalid(
        `the weights are in "${location}", outside the model's folder. If you trust it, pass it as externalData.`,
      );
    }
    const model = locationOf(this.#model) as string | URL | Request;
    if (platform.files && !isUrl(model)) return platform.files.openBeside(model as string | URL, parts);
    return openUrl(remoteBeside(model, parts), this.#opening, platform.network);
  }
}
