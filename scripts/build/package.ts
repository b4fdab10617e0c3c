import { copyFileSync, cpSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setUpRust } from '../setup/rust.ts';
import { root, run, say, toStderr } from '../setup/shell.ts';
import { bundle, dist } from './bundle.ts';
import { writeCommonJs } from './commonjs.ts';
import { writeNotices } from './notices.ts';
import { bundlePreview } from './preview.ts';
import { gzippedBytes } from './size.ts';
import { buildWasm, generated, VARIANTS, type Variant } from './wasm.ts';

export interface BuildMode {
  /** Cargo's `quick` profile, and no wasm-opt. */
  quick?: boolean;
  /** Keeps the last build of the other variant, if there is one. */
  only?: Variant;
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
  const bundled = await Promise.all([
    bundle('browser', { browser: './index.ts', numpy: './numpy/index.ts' }, sharing('tensor')),
    bundle('node', { node: './index.ts', 'node-numpy': './numpy/index.ts' }, sharing('node-tensor')),
    bundle('browser', { worker: './browser/worker.ts' }, { format: 'iife' }),
    // Still a module when a bundler copies it into a CommonJS project.
    bundle('node', { 'node-worker': './node/worker.ts' }, { outExtension: { '.js': '.mjs' } }),
    bundle('node', { cli: './cli/main.ts' }, { banner: { js: '#!/usr/bin/env node' } }),
  ]);
  run(process.execPath, [join(root, 'node_modules/typescript/bin/tsc'), '--project', 'pkg'], toStderr);
  cpSync(join(generated, 'types.d.ts'), join(dist, 'types/generated/types.d.ts'));
  bundled.push(await bundlePreview());
  writeCommonJs(['node', 'node-numpy', 'node-tensor']);
  writeNotices(bundled.flat());
  // Programs import the URLs of onnxruntime-web's own files, only to pass them in `env.wasm.wasmPaths`.
  writeFileSync(join(dist, 'unused.mjs'), 'export {};\n');
  writeFileSync(join(dist, 'unused.wasm'), '\0asm\x01\0\0\0');
  for (const variant of VARIANTS) {
    const wasm = join(dist, `${variant}.wasm`);
    copyFileSync(join(generated, variant, 'core_bg.wasm'), wasm);
    say(`pkg/dist/${variant}.wasm is ${Math.round(gzippedBytes(variant) / 1000)} kB gzipped`);
  }
}
