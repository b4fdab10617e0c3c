import { readSync } from 'node:fs';
import { type FileHandle, open, realpath } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { invalid, reasonOf } from '../error.ts';
import { memoryReader, type Reader } from '../source.ts';

/** Reads of a few megabytes take less time than a trip to Node's thread pool and back. */
function readFully(file: FileHandle, target: Uint8Array, offset: number): Uint8Array {
  let filled = 0;
  while (filled < target.length) {
    const count = readSync(file.fd, target, filled, Math.min(target.length - filled, 2 ** 30), offset + filled);
    if (count === 0) break;
    filled += count;
  }
  return target.subarray(0, filled);
}

/** Reads by handle, since Node's Blobs stop at 4 GB. */
export async function fileReader(path: string | URL): Promise<Reader> {
  const unreadable = (cause: unknown) =>
    invalid(`could not read ${path}: ${reasonOf(cause)}. Check the path.`, { cause });
  let file: FileHandle | undefined;
  try {
    const handle = await open(path);
    file = handle;
    const status = await handle.stat();
    // A pipe has no size and no random access.
    if (!status.isFile()) return memoryReader(await handle.readFile().finally(() => handle.close()), 'the file');
    // Reused, since fresh memory costs a page fault for every 4 kB.
    let scratch = new Uint8Array();
    const read = (offset: number, length: number) => {
      try {
        if (scratch.length < length) scratch = new Uint8Array(length);
        return readFully(handle, scratch.subarray(0, length), offset);
      } catch (cause) {
        throw unreadable(cause);
      }
    };
    return { size: status.size, read, close: () => handle.close() };
  } catch (cause) {
    await file?.close();
    throw unreadable(cause);
  }
}

/** A link may lead into the model's folder, or into that of the file which the model itself links to, as caches do. */
export async function fileBeside(model: string | URL, parts: string[]): Promise<Reader> {
  const folder = dirname(model instanceof URL ? fileURLToPath(model) : model);
  const path = join(folder, ...parts);
  const target = await realpath(path).catch(() => undefined);
  const folders = [await realpath(folder), dirname(await realpath(model))];
  if (target && !folders.some((own) => target.startsWith(join(own, sep)))) {
    throw invalid(`${path} links to a file outside the model's folder. If you trust it, pass it as externalData.`);
  }
  return fileReader(target ?? path);
}
