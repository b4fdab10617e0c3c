// Where relaxed SIMD is on, LLVM 22 compiles `a < b ? b : a` on vectors to `relaxed_max`, and its mirror image to
// `relaxed_min`. Those may drop a NaN, so that Relu(NaN) is 0 on x86. No flag turns that off, so it is undone afterwards.

import { readFileSync, writeFileSync } from 'node:fs';
import { BinaryReader, type IOperatorInformation } from 'wasmparser';

/** The parser's state after an instruction. Its enums are `const`, and so cannot be imported. */
const CODE_OPERATOR = 30;

/** The encodings of `pmin` and `pmax`, which are as long and as fast as the instructions that they replace. */
const EXACT = new Map([
  [0xfd10d, [0xfd, 0xea, 0x01]], // f32x4.relaxed_min
  [0xfd10e, [0xfd, 0xeb, 0x01]], // f32x4.relaxed_max
  [0xfd10f, [0xfd, 0xf6, 0x01]], // f64x2.relaxed_min
  [0xfd110, [0xfd, 0xf7, 0x01]], // f64x2.relaxed_max
]);

/** Writes a copy of a wasm file that has no relaxed minimum or maximum. */
export function writeWithExactBounds(source: string, target: string): void {
  const bytes = new Uint8Array(readFileSync(source));
  const reader = new BinaryReader();
  reader.setData(bytes.buffer, 0, bytes.length);
  while (reader.read()) {
    if (reader.error) throw reader.error;
    if (reader.state !== CODE_OPERATOR) continue;
    const exact = EXACT.get((reader.result as IOperatorInformation).code);
    if (exact) bytes.set(exact, reader.position - exact.length);
  }
  if (reader.hasMoreBytes()) throw new Error(`${source} cannot be read beyond byte ${reader.position}`);
  writeFileSync(target, bytes);
}
