// Chooses how a URL is read: by ranges, or by one download.

import { blobReader, type Opening, type Reader } from '../source.ts';
import { rangeReader, requestHead } from './ranges.ts';
import { discard, lengthOf, RemoteFile } from './remote-file.ts';

/** A larger file is not held in memory. */
const MAX_HELD_BYTES = 400e6;
const PART_BYTES = 2 ** 23;

/** Keeps a download that outgrew memory: the part that has arrived, then the rest. */
export type Spill = (held: Blob, rest: AsyncIterable<Uint8Array>) => Promise<Reader>;

/** A browser needs no `spill`, since it moves large Blobs to disk itself. */
async function download(file: RemoteFile, response: Response, spill: Spill | undefined): Promise<Reader> {
  file.check(response);
  // The browser does this off the main thread.
  if (!spill && !file.isWatched) return blobReader(await response.blob().catch((cause) => file.fail(cause)));
  const chunks = file.chunksOf(response);
  const parts: Blob[] = [];
  let loose: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    loose.push(chunk);
    size += chunk.length;
    if (size < (parts.length + 1) * PART_BYTES) continue;
    parts.push(new Blob(loose));
    loose = [];
    if (spill && Math.max(size, lengthOf(response) ?? 0) > MAX_HELD_BYTES) return await spill(new Blob(parts), chunks);
  }
  return blobReader(new Blob([...parts, ...loose]));
}

async function openByRanges(file: RemoteFile, needs: Opening['needs'], spill: Spill | undefined): Promise<Reader> {
  // An older browser sends a preflight for any range, which the server may refuse.
  const first = await requestHead(file).catch(() => undefined);
  if (first?.status === 200) return download(file, first, spill);
  return (first && (await rangeReader(file, first, needs))) ?? download(file, await file.request(), spill);
}

async function openAll(file: RemoteFile, spill: Spill | undefined): Promise<Reader> {
  const whole = file.check(await file.request());
  if ((lengthOf(whole) ?? 0) <= MAX_HELD_BYTES) return download(file, whole, spill);
  // Before the next request, which a server may make wait for this one.
  discard(whole);
  return openByRanges(file, 'all', spill);
}

export async function openUrl(url: string | URL, opening: Opening, spill?: Spill): Promise<Reader> {
  const file = new RemoteFile(url, opening);
  try {
    const reader = await (opening.needs === 'parts' ? openByRanges(file, 'parts', spill) : openAll(file, spill));
    const close = async () => {
      file.close();
      await reader.close?.();
    };
    return { ...reader, close };
  } catch (error) {
    file.close();
    throw error;
  }
}

export function urlBeside(model: string | URL, parts: string[]): URL {
  return new URL(`./${parts.map(encodeURIComponent).join('/')}`, new URL(model, globalThis.location?.href));
}
