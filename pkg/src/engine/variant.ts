import { LowtorchError, reasonOf } from '../error.ts';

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

/** Turns what a bundler has made of the address of one of the package's files into where that is. */
export type Locate = (bundled: URL, name: string) => URL;

export const hasRelaxedSimd = () => WebAssembly.validate(new Uint8Array(RELAXED_PROBE.flat()));

/** Picks the wasm that this machine runs fastest. Bundlers find the files by these literal URLs. */
export function detectVariant(locate: Locate): Variant {
  try {
    return hasRelaxedSimd()
      ? { name: 'relaxed', url: locate(new URL('./relaxed.wasm', import.meta.url), 'relaxed.wasm').href }
      : { name: 'plain', url: locate(new URL('./plain.wasm', import.meta.url), 'plain.wasm').href };
  } catch (cause) {
    const problem =
      typeof WebAssembly === 'undefined'
        ? 'this runtime has no WebAssembly. A locked-down or restricted mode of a browser turns it off.'
        : `the bundle does not say where lowtorch's files are (${reasonOf(cause)}), since it lacks import.meta.url. ` +
          'Bundle it as an ES module, or leave the package lowtorch out of the bundle.';
    throw new LowtorchError('INTERNAL', problem);
  }
}
