// Where relaxed SIMD is on, LLVM 22 compiles `a < b ? b : a` on vectors to `relaxed_max`, and its mirror image to
// `relaxed_min`. Those may drop a NaN, so that Relu(NaN) is 0 on x86. No flag turns that off, so it is undone afterwards.

import { readFileSync, writeFileSync } from 'node:fs';
import { BinaryReader, BinaryReaderState, type IOperatorInformation, OperatorCode } from 'wasmparser';

/** The encodings of `pmin` and `pmax`, which are as long and as fast as the instructions that they replace. */
const EXACT = new Map([
  [OperatorCode.f32x4_relaxed_min, [0xfd, 0xea, 0x01]],
  [OperatorCode.f32x4_relaxed_max, [0xfd, 0xeb, 0x01]],
  [OperatorCode.f64x2_relaxed_min, [0xfd, 0xf6, 0x01]],
  [OperatorCode.f64x2_relaxed_max, [0xfd, 0xf7, 0x01]],
]);

/** Writes a copy of a wasm file that has no relaxed minimum or maximum. */
export function writeWithExactBounds(source: string, target: string): void {
  const bytes = new Uint8Array(readFileSync(source));
  const reader = new BinaryReader();
  reader.setData(bytes.buffer, 0, bytes.length);
  while (reader.read()) {
    if (reader.state === BinaryReaderState.ERROR) throw reader.error;
    if (reader.state !== BinaryReaderState.CODE_OPERATOR) continue;
    const exact = EXACT.get((reader.result as IOperatorInformation).code);
    if (exact) bytes.set(exact, reader.position - exact.length);
  }
  if (reader.hasMoreBytes()) throw new Error(`${source} cannot be read beyond byte ${reader.position}`);
  writeFileSync(target, bytes);
}
