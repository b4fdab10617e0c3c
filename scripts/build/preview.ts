import { copyFileSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { root } from '../setup/shell.ts';
import { bundle, dist, source } from './bundle.ts';

const page = join(root, 'www/src');
const WORKER = /new URL\('(\.[^']+)\.ts', import\.meta\.url\)/g;
/** Workers hold JSX too, to write a graph as SVG. */
const COMPILING = { minify: true, jsx: 'automatic', jsxImportSource: 'preact' } as const;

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
          const name = `preview-${relative(page, entry).replace(/\W+/g, '-')}`;
          workers[name] = `${entry}.ts`;
          return `reachable(new URL('./${name}.js', import.meta.url))`;
        });
        return { contents, loader: 'default' };
      });
    },
  };
}

/** Writes `lowtorch/preview`, its workers and its types into the package. Gives the files that went in. */
export async function bundlePreview(): Promise<string[]> {
  const styles = await build({
    entryPoints: [join(page, 'preview/preview.css')],
    bundle: true,
    minify: true,
    write: false,
  });
  const workers: Record<string, string> = {};
  const inElement = await bundle(
    'browser',
    { preview: join(page, 'preview/element.tsx') },
    {
      ...COMPILING,
      plugins: [beside(workers)],
      inject: [join(source, 'browser/link.ts')],
      define: { PREVIEW_CSS: JSON.stringify(styles.outputFiles[0]?.text) },
    },
  );
  // Like the engine's worker, these import nothing, so a bundler has only to copy them.
  const alias = { lowtorch: './index.ts', 'lowtorch/numpy': './numpy/index.ts' };
  const inWorkers = await bundle('browser', workers, { ...COMPILING, alias });
  copyFileSync(join(page, 'preview/types.d.ts'), join(dist, 'types/preview.d.ts'));
  return [...inElement, ...inWorkers];
}
