// Reads a remote file by range requests.

import { fill, totalLength, WindowedReads, type WindowSizes } from '../engine/windowed-reads.ts';
import type { Opening, Reader } from '../source.ts';
import { bytesOf, type Chunk, rangeOf, type Span } from './body.ts';
import type { RemoteFile } from './remote-file.ts';
import { contentRangeOf, discard, isCompressed, lengthOf } from './responses.ts';

const HEAD_BYTES = 2 ** 16;
/** PyTorch writes the graph and the zip's directory after the weights, and ONNX the inputs and outputs. */
const TAIL_BYTES = { zip: 2 ** 18, other: 2 ** 15 };

const PARTS: WindowSizes = { small: 2 ** 15, large: 2 ** 22, gap: 2 ** 18, ahead: 0, kept: 2 ** 26 };
const ALL: WindowSizes = { small: 2 ** 16, large: 2 ** 22, gap: 2 ** 16, ahead: 3, kept: 2 ** 26 };

export const HEAD_RANGE = rangeOf(0, HEAD_BYTES);

/** The length of the range that is the whole file. A signed URL may allow no method but GET. */
async function askSize(file: RemoteFile): Promise<number | undefined> {
  const head = await file.send('0-', 'HEAD').catch(() => undefined);
  const response = head?.ok && lengthOf(head) ? head : await file.request('0-');
  discard(response);
  return response.ok ? lengthOf(response) : undefined;
}

/** A server that shortens its ranges gives too small a size to `askSize`. A byte beyond that size shows it. */
async function goesOn(file: RemoteFile, size: number): Promise<boolean> {
  const response = await file.send(rangeOf(size, size + 1)).catch(() => undefined);
  if (response) discard(response);
  return response?.status === 206;
}

async function joined(file: RemoteFile, response: Response, span: Span): Promise<Uint8Array<ArrayBuffer>> {
  const chunks: Chunk[] = [];
  for await (const chunk of bytesOf(file, response, span)) chunks.push(chunk);
  const length = totalLength(chunks);
  if (span.start + length < span.least) throw file.changed();
  return fill(new Uint8Array(length), chunks);
}

/** Thrown at the reads that are under way when a server stops answering ranges. */
const NO_MORE_RANGES = Symbol();

/**
 * `first` is the answer to `HEAD_RANGE`. Gives nothing if it shows that the server's ranges are of no use.
 * `whole` takes over an answer with the whole file.
 */
export async function rangeReader(
  file: RemoteFile,
  first: Response,
  needs: Opening['needs'],
  whole: (response: Response) => Promise<Reader>,
): Promise<Reader | undefined> {
  if (first.status !== 206 || isCompressed(first)) return void discard(first);
  const stated = contentRangeOf(first);
  const [head, size] = await Promise.all([
    stated.size
      ? joined(file, first, { start: 0, end: HEAD_BYTES, least: Math.min(stated.size, HEAD_BYTES) })
      : first.arrayBuffer().then(
          (bytes) => new Uint8Array(bytes),
          () => undefined,
        ),
    stated.size ?? askSize(file),
  ]);
  // The encoding is hidden across origins too, but then the lengths disagree.
  if (!size || head?.length !== Math.min(size, HEAD_BYTES)) return undefined;
  if (!stated.size && size <= HEAD_BYTES && (await goesOn(file, size))) return undefined;

  let downloaded: Promise<Reader> | undefined;
  async function load(start: number, end: number, least = end): Promise<Uint8Array<ArrayBuffer>> {
    let response = await file.request(rangeOf(start, end));
    if (response.status === 200) {
      // A cache that does not have the file yet may answer so once.
      discard(response);
      if (!downloaded) response = await file.request(rangeOf(start, end));
    }
    if (response.status !== 200) return joined(file, response, { start, end, least });
    if (downloaded) discard(response);
    downloaded ??= whole(response);
    downloaded.catch(() => {});
    throw NO_MORE_RANGES;
  }
  const reads = new WindowedReads(size, load, needs === 'parts' ? PARTS : ALL);
  reads.add(0, head);
  const unlessRanged = (error: unknown) => (error === NO_MORE_RANGES ? undefined : Promise.reject(error));
  if (size > HEAD_BYTES) {
    const isZip = new TextDecoder().decode(head.subarray(0, 2)) === 'PK';
    const start = Math.max(size - TAIL_BYTES[isZip ? 'zip' : 'other'], HEAD_BYTES);
    // This asks for a byte more, for the reason that `goesOn` has.
    const tail = await load(start, stated.size ?? size + 1, size).catch(unlessRanged);
    if (tail && start + tail.length > size) return undefined;
    if (tail) reads.add(start, tail);
  }
  return {
    size,
    async read(offset, length) {
      const bytes = downloaded ? undefined : await reads.readJoined(offset, length).catch(unlessRanged);
      return bytes ?? (await (downloaded as Promise<Reader>)).read(offset, length);
    },
    close: async () => (await downloaded?.catch(() => undefined))?.close?.(),
  };
}
