import { copyFileSync, cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { type BuildOptions, buildSync } from 'esbuild';
import { setUpRust } from '../setup/rust.ts';
import { root, run, say, toStderr } from '../setup/shell.ts';
import { bundlePreview } from './preview.ts';
import { buildWasm, generated, VARIANTS, type Variant } from './wasm.ts';

export interface BuildMode {
  /** Cargo's `quick` profile, and no wasm-opt. */
  quick?: boolean;
  /** Keeps the last build of the other variant, if there is one. */
  only?: Variant;
}

const source = join(root, 'pkg/src');
const dist = join(root, 'pkg/dist');

function bundle(platform: 'browser' | 'node', entryPoints: Record<string, string>, options: BuildOptions = {}): void {
  buildSync({
    absWorkingDir: source,
    entryPoints,
    outdir: dist,
    bundle: true,
    format: 'esm',
    target: 'es2022',
    platform,
    // In place of tsconfig.json, whose `#platform` is always Node's.
    tsconfigRaw: { compilerOptions: { paths: { '#platform': [`./${platform}/platform.ts`] } } },
    ...options,
  });
}

/** Sets up the toolchain, and writes pkg/dist. */
export async function buildPackage({ quick = false, only }: BuildMode = {}): Promise<void> {
  setUpRust();
  const isWanted = (variant: Variant) => !only || variant === only || !existsSync(join(generated, variant, 'stamp'));
  // Most of a release build keeps only one core busy.
  await Promise.all(VARIANTS.filter(isWanted).map((variant) => buildWasm(variant, quick)));
  await bundlePackage();
}

/** Writes pkg/dist from the wasm that was built last. */
export async function bundlePackage(): Promise<void> {
  rmSync(dist, { recursive: true, force: true });
  // An entry and its NumPy files share a chunk, so that there is one Tensor and one LowtorchError.
  const sharing = (chunkNames: string) => ({ splitting: true, chunkNames });
  bundle('browser', { browser: './index.ts', numpy: './numpy/index.ts' }, sharing('tensor'));
  bundle('node', { node: './index.ts', 'node-numpy': './numpy/index.ts' }, sharing('node-tensor'));
  bundle('browser', { worker: './browser/worker.ts' }, { format: 'iife' });
  bundle('node', { 'node-worker': './node/worker.ts' });
  bundle('node', { cli: './cli/main.ts' }, { banner: { js: '#!/usr/bin/env node' } });
  run(process.execPath, [join(root, 'node_modules/typescript/bin/tsc'), '--project', 'pkg'], toStderr);
  cpSync(join(generated, 'types.d.ts'), join(dist, 'types/generated/types.d.ts'));
  await bundlePreview(dist);
  for (const variant of VARIANTS) {
    const wasm = join(dist, `${variant}.wasm`);
    copyFileSync(join(generated, variant, 'core_bg.wasm'), wasm);
    say(`pkg/dist/${variant}.wasm is ${Math.round(gzipSync(readFileSync(wasm)).length / 1000)} kB gzipped`);
  }
}
