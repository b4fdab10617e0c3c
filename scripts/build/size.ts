import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { root, say } from '../setup/shell.ts';
import { VARIANTS, type Variant } from './wasm.ts';

/** Under two fifths of onnxruntime-web's. */
const MAX_GZIPPED_BYTES = 1_450_000;

export const gzippedBytes = (variant: Variant) => gzipSync(readFileSync(join(root, `pkg/dist/${variant}.wasm`))).length;

/** For a release build. */
export function isSmallEnough(): boolean {
  const largest = Math.max(...VARIANTS.map(gzippedBytes));
  say(`the larger wasm has ${largest} bytes gzipped, and the limit is ${MAX_GZIPPED_BYTES}`);
  return largest <= MAX_GZIPPED_BYTES;
}
