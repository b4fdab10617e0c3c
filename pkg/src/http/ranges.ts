// Reads a remote file by range requests.

import { WindowedReads, type WindowSizes } from '../engine/windowed-reads.ts';
import { invalid } from '../error.ts';
import type { Opening, Reader } from '../source.ts';
import { discard, lengthOf, type RemoteFile } from './remote-file.ts';

const HEAD_BYTES = 2 ** 16;
/** PyTorch writes the graph and the zip's directory after the weights. */
const TAIL_BYTES = 2 ** 18;

const WINDOWS: Record<Opening['needs'], WindowSizes> = {
  parts: { small: 2 ** 15, kept: 2 ** 24 },
  all: { small: 2 ** 18, large: { bytes: 2 ** 22, ahead: 3 }, kept: 2 ** 26 },
};

export const requestHead = (file: RemoteFile) => file.request(`0-${HEAD_BYTES - 1}`);

/** Across origins, the header is hidden unless the server exposes it. */
function contentRangeOf({ headers }: Response): { start?: number; size?: number } {
  const [, start, size] = /^bytes (\d+)-\d+\/(\d+)?/i.exec(headers.get('content-range') ?? '') ?? [];
  return { start: start ? Number(start) : undefined, size: size ? Number(size) : undefined };
}

/** The length of the range that is the whole file. A signed URL may allow no method but GET. */
async function askSize(file: RemoteFile): Promise<number | undefined> {
  for (const method of ['HEAD', 'GET']) {
    const response = await file.request('0-', method).catch(() => undefined);
    if (!response) continue;
    discard(response);
    const size = response.ok && lengthOf(response);
    if (size) return size;
  }
}

/** What tells one version of a file from the next, as far as the server shows it. */
function versionOf(response: Response): string {
  const { headers } = response;
  return `${headers.get('etag') ?? headers.get('last-modified')} ${contentRangeOf(response).size}`;
}

/** `first` is the answer to `requestHead`. Gives nothing if it shows that the server's ranges are of no use. */
export async function rangeReader(file: RemoteFile, first: Response, needs: Opening['needs']) {
  // Ranges of a compressed answer count its compressed bytes.
  if (first.status !== 206 || /gzip|br|deflate|zstd/.test(first.headers.get('content-encoding') ?? '')) {
    discard(first);
    return undefined;
  }
  const [head, size] = await Promise.all([
    first.arrayBuffer().catch(() => undefined),
    contentRangeOf(first).size ?? askSize(file),
  ]);
  // That header is hidden across origins too, but then the lengths disagree.
  if (!size || head?.byteLength !== Math.min(size, HEAD_BYTES)) return undefined;

  async function load(start: number, end: number): Promise<ArrayBuffer> {
    const response = await file.request(`${start}-${end - 1}`);
    if (response.status !== 416) file.check(response);
    const isSame = response.status === 206 && versionOf(response) === versionOf(first);
    if (isSame && (contentRangeOf(response).start ?? start) === start) {
      const bytes = await response.arrayBuffer().catch((cause) => file.fail(cause));
      if (bytes.byteLength === end - start) return bytes;
    }
    const problem =
      response.status === 200 ? 'its server stopped answering range requests' : 'it changed on the server';
    throw invalid(`could not read ${file.name}: ${problem} meanwhile. Try again, or download it and pass the file.`);
  }

  const reads = new WindowedReads(size, load, WINDOWS[needs]);
  reads.load(0, HEAD_BYTES, async () => head);
  const isZip = new TextDecoder().decode(head.slice(0, 2)) === 'PK';
  if (isZip && size > HEAD_BYTES) reads.load(Math.max(size - TAIL_BYTES, HEAD_BYTES), TAIL_BYTES);
  return {
    size,
    read: (offset, length) => reads.readJoined(offset, length),
  } satisfies Reader;
}
