import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { build } from 'esbuild';
import type { Plugin } from 'vite';

/** Writes the service worker beside the page, with the list of the files that were built. */
export function offline(): Plugin {
  let root = '';
  return {
    name: 'offline',
    configResolved(config) {
      root = config.root;
    },
    async writeBundle({ dir = '' }, bundle) {
      const files = Object.keys(bundle).sort();
      const index = bundle['index.html'];
      // The names of all other files hold their hashes.
      const hash = createHash('sha256')
        .update(files.join())
        .update(index?.type === 'asset' ? index.source : '');
      await build({
        entryPoints: [join(root, 'src/offline/service-worker.ts')],
        outdir: dir,
        bundle: true,
        minify: true,
        define: { BUILD: JSON.stringify({ files, hash: hash.digest('hex').slice(0, 16) }) },
        logLevel: 'error',
      });
    },
  };
}
