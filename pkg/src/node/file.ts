import { type FileHandle, open, realpath } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { invalid } from '../error.ts';
import { memoryReader, type Reader } from '../source.ts';
import { readsOf, unreadable } from './descriptor-reads.ts';

/** Each of Deno's threads has descriptors of its own. */
const THREADS_SHARE_FILES = !process.versions.deno;

/** Reads by handle, since Node's Blobs stop at 4 GB. */
export async function fileReader(path: string | URL): Promise<Reader> {
  let file: FileHandle | undefined;
  try {
    const handle = await open(path);
    file = handle;
    const status = await handle.stat();
    // A pipe has no size and no random access.
    if (!status.isFile()) return memoryReader(await handle.readFile().finally(() => handle.close()), 'the file');
    const whole = { descriptor: handle.fd, size: status.size, path: String(path) };
    const here = readsOf(whole);
    const readHere = async (offset: number, length: number) => (await here.read(offset, length))[0] as Uint8Array;
    return { size: status.size, read: THREADS_SHARE_FILES ? () => whole : readHere, close: () => handle.close() };
  } catch (cause) {
    await file?.close();
    throw unreadable(path, cause);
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
