import { readFile } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { LocalEngine } from '../engine/engine.ts';
import { compile } from '../engine/instance.ts';
import { detectVariant } from '../engine/variant.ts';
import type { Platform } from '../platform.ts';
import { fetchReader } from '../source.ts';
import { fileReader } from './file.ts';

export const platform: Platform = {
  engine: new LocalEngine(() => compile(detectVariant(), (url) => readFile(url)), setImmediate),
  open(location, signal) {
    // Only these schemes, since `C:\model.pt2` and `epoch:3.pt2` parse as URLs too.
    const text = String(location);
    if (/^(https?|data|blob):/i.test(text)) return fetchReader(location, signal);
    return fileReader(/^file:/i.test(text) && URL.canParse(text) ? new URL(text) : location);
  },
};
