import { join, resolve } from 'node:path';
import { type BuildOptions, build } from 'esbuild';
import { root } from '../setup/shell.ts';

export const source = join(root, 'pkg/src');
export const dist = join(root, 'pkg/dist');

/** Bundles into pkg/dist, and gives the files whose code went in. */
export async function bundle(
  platform: 'browser' | 'node',
  entryPoints: Record<string, string>,
  options: BuildOptions = {},
): Promise<string[]> {
  const { metafile } = await build({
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
    metafile: true,
  });
  return Object.values(metafile.outputs).flatMap(({ inputs }) =>
    Object.keys(inputs).map((path) => resolve(source, path)),
  );
}
