// CommonJS twins of Node's modules and of the types, for `require` where it cannot load an ES module.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { dist } from './bundle.ts';

const RELATIVE_IMPORT = /((?:from |import\()["']\.[^"']+)\.[jt]s(?=["'])/g;
const withTwinImports = (path: string) => readFileSync(path, 'utf8').replace(RELATIVE_IMPORT, '$1.cjs');

export function writeCommonJs(modules: string[]): void {
  for (const name of modules) {
    const { code } = transformSync(withTwinImports(join(dist, `${name}.js`)), {
      format: 'cjs',
      platform: 'node',
      define: { 'import.meta.url': 'ownUrl' },
      banner: '"use strict";\nconst ownUrl = require("node:url").pathToFileURL(__filename).href;',
    });
    writeFileSync(join(dist, `${name}.cjs`), code);
  }
  writeFileSync(join(dist, 'preview.cjs'), '// Node has no custom elements, so there is nothing to define.\n');
  const types = join(dist, 'types');
  for (const name of readdirSync(types, { recursive: true, encoding: 'utf8' })) {
    if (name.endsWith('.d.ts')) {
      writeFileSync(join(types, name.replace(/ts$/, 'cts')), withTwinImports(join(types, name)));
    }
  }
  // A second declaration of the element's tag would clash with the first.
  writeFileSync(
    join(types, 'preview.d.cts'),
    "export type * from './preview.js' with { 'resolution-mode': 'import' };\n",
  );
}
