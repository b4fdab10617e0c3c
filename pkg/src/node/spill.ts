import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { invalid, reasonOf } from '../error.ts';
import type { Reader } from '../source.ts';
import { fileReader } from './file.ts';

/** Only the system's own errors. Those of the download and of the caller's callbacks pass as they are. */
function failedWrite(cause: unknown): never {
  if (!(cause instanceof Error && 'syscall' in cause)) throw cause;
  const advice = 'Make room there, set TMPDIR, or download the model and pass its path.';
  throw invalid(`could not keep the download in ${tmpdir()}: ${reasonOf(cause)}. ${advice}`, { cause });
}

export async function spillToFile(chunks: AsyncIterable<Uint8Array>): Promise<Reader> {
  const folder = await mkdtemp(join(tmpdir(), 'lowtorch-')).catch(failedWrite);
  const path = join(folder, 'download');
  try {
    await writeFile(path, chunks).catch(failedWrite);
    return await fileReader(path);
  } finally {
    // An open file outlives its name, so nothing is left behind if the process is killed later.
    await rm(folder, { recursive: true, force: true }).catch(() => {});
  }
}
