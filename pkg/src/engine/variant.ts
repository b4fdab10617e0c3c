import { installed } from './installed.ts';

/** `(func (param v128 v128 v128) (result v128) (f32x4.relaxed_madd (local.get 0) (local.get 1) (local.get 2)))` */
const RELAXED_PROBE = [
  [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
  [1, 8, 1, 0x60, 3, 0x7b, 0x7b, 0x7b, 1, 0x7b],
  [3, 2, 1, 0],
  [10, 13, 1, 11, 0, 0x20, 0, 0x20, 1, 0x20, 2, 0xfd, 0x85, 0x02, 0x0b],
];

export interface Variant {
  name: 'plain' | 'relaxed';
  url: string;
}

export const hasRelaxedSimd = () => WebAssembly.validate(new Uint8Array(RELAXED_PROBE.flat()));

/** Picks the wasm that this machine runs fastest. Bundlers find the files by these literal URLs. */
export function detectVariant(): Variant {
  return hasRelaxedSimd()
    ? { name: 'relaxed', url: installed(new URL('./relaxed.wasm', import.meta.url)).href }
    : { name: 'plain', url: installed(new URL('./plain.wasm', import.meta.url)).href };
}
