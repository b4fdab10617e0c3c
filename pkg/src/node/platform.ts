import { readFile } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { LocalEngine } from '../engine/engine.ts';
import { compile } from '../engine/instance.ts';
import { detectVariant } from '../engine/variant.ts';
import type { Platform } from '../platform.ts';
import { fetchBeside, fetchReader } from '../source.ts';
import { fileBeside, fileReader } from './file.ts';

/** Only these schemes, since `C:\model.pt2` and `epoch:3.pt2` parse as URLs too. */
const isRemote = (location: string | URL) => /^(https?|data|blob):/i.test(String(location));

function pathOf(location: string | URL): string | URL {
  const text = String(location);
  return /^file:/i.test(text) && URL.canParse(text) ? new URL(text) : location;
}

export const platform: Platform = {
  engine: new LocalEngine(() => compile(detectVariant(), (url) => readFile(url)), setImmediate),
  open: (location, signal) => (isRemote(location) ? fetchReader(location, signal) : fileReader(pathOf(location))),
  openBeside: (model, parts, signal) =>
    isRemote(model) ? fetchBeside(model, parts, signal) : fileBeside(pathOf(model), parts),
};
