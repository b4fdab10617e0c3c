import { version } from '../../../package.json';

/** onnxruntime-web's global settings. Only `wasm.numThreads` has an effect. */
export interface Env {
  readonly wasm: {
    /** The default of the option `threads`. 0 leaves the choice to lowtorch. */
    numThreads?: number;
    wasmPaths?: string | { wasm?: URL | string; mjs?: URL | string };
    wasmBinary?: ArrayBufferLike | Uint8Array;
    simd?: boolean | 'fixed' | 'relaxed';
    proxy?: boolean;
    initTimeout?: number;
    trace?: boolean;
  };
  readonly webgl: Record<string, unknown>;
  readonly webgpu: Record<string, unknown>;
  logLevel?: 'verbose' | 'info' | 'warning' | 'error' | 'fatal';
  debug?: boolean;
  trace?: boolean;
  /** Both are lowtorch's version. */
  readonly versions: { readonly common: string; readonly web: string };
}

export const env: Env = {
  // transformers.js downloads onnxruntime's wasm from a CDN unless `wasmPaths` is set.
  wasm: { wasmPaths: {} },
  webgl: {},
  webgpu: {},
  logLevel: 'warning',
  versions: { common: version, web: version },
};

/** As in onnxruntime-web, anything but a count leaves the choice open. */
export function defaultThreads(): number | undefined {
  const { numThreads = 0 } = env.wasm;
  return Number.isSafeInteger(numThreads) && numThreads > 0 ? numThreads : undefined;
}
