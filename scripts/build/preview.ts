import { copyFileSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { root } from '../setup/shell.ts';

const source = join(root, 'www/src');
const WORKER = /new URL\('(\.[^']+)\.ts', import\.meta\.url\)/g;

/** Points `lowtorch` at the package's own copy, and each worker at a file that is still to be built. */
function beside(workers: Record<string, string>): Plugin {
  return {
    name: 'beside',
    setup(bundler) {
      bundler.onResolve({ filter: /^lowtorch$/ }, () => ({ path: './browser.js', external: true }));
      bundler.onResolve({ filter: /^lowtorch\/numpy$/ }, () => ({ path: './numpy.js', external: true }));
      bundler.onLoad({ filter: /\.tsx?$/ }, ({ path }) => {
        const contents = readFileSync(path, 'utf8').replace(WORKER, (_, stem: string) => {
          const entry = join(dirname(path), stem);
          const name = `preview-${relative(source, entry).replace(/\W+/g, '-')}`;
          workers[name] = `${entry}.ts`;
          return `new URL('./${name}.js', import.meta.url)`;
        });
        return { contents, loader: 'default' };
      });
    },
  };
}

/** Writes `lowtorch/preview`, its workers and its types into the package. */
export async function bundlePreview(dist: string): Promise<void> {
  const styles = await build({
    entryPoints: [join(source, 'preview/preview.css')],
    bundle: true,
    minify: true,
    write: false,
  });
  const workers: Record<string, string> = {};
  const options: BuildOptions = {
    outdir: dist,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
    plugins: [beside(workers)],
    define: { PREVIEW_CSS: JSON.stringify(styles.outputFiles[0]?.text) },
  };
  await build({ ...options, entryPoints: { preview: join(source, 'preview/element.tsx') } });
  await build({ ...options, entryPoints: workers });
  copyFileSync(join(source, 'preview/types.d.ts'), join(dist, 'types/preview.d.ts'));
}
