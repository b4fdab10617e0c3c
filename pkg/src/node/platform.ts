import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { LocalEngine } from '../engine/engine.ts';
import { compile } from '../engine/instance.ts';
import type { Thread, ThreadStart } from '../engine/threads.ts';
import { detectVariant } from '../engine/variant.ts';
import { openUrl, urlBeside } from '../http/open.ts';
import type { Platform } from '../platform.ts';
import { fileBeside, fileReader } from './file.ts';
import { spillToFile } from './spill.ts';

/** Only these schemes, since `C:\model.pt2` and `epoch:3.pt2` parse as URLs too. */
const isRemote = (location: string | URL) => /^(https?|data|blob):/i.test(String(location));

function pathOf(location: string | URL): string | URL {
  const text = String(location);
  return /^file:/i.test(text) && URL.canParse(text) ? new URL(text) : location;
}

const load = async (url: URL) => WebAssembly.compile(await readFile(url));

function spawn(workerData: ThreadStart): Thread {
  // The process's own options, such as a loader or a script to evaluate, are not meant for this.
  const worker = new Worker(new URL('./node-thread.js', import.meta.url), { workerData, execArgv: [] });
  // A crash shows in the run that it hits.
  worker.on('error', () => {});
  return { ready: once(worker, 'message').finally(() => worker.unref()), stop: () => worker.terminate() };
}

export const platform: Platform = {
  engine: new LocalEngine(() => compile(detectVariant(), load), setImmediate, { cores: availableParallelism(), spawn }),
  open: (location, opening) =>
    isRemote(location) ? openUrl(location, opening, spillToFile) : fileReader(pathOf(location)),
  openBeside: (model, parts, opening) =>
    isRemote(model) ? openUrl(urlBeside(model, parts), opening, spillToFile) : fileBeside(pathOf(model), parts),
};
