import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { type Browser, chromium } from 'playwright-core';
import type { Variant } from '../../scripts/build/wasm.ts';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { setUpBrowser } from '../../scripts/setup/browser.ts';
import { root } from '../../scripts/setup/shell.ts';
import { temporaryFolder } from './fixtures.ts';
import { serveWith } from './server.ts';

const IMPORTS = {
  lowtorch: '/browser.js',
  'lowtorch/numpy': '/numpy.js',
  'onnxruntime-web': '/ort.wasm.bundle.min.mjs',
};

/** Refuses a module that ends in `f32x4.relaxed_madd`, as the package's probe does. */
const WITHOUT_RELAXED_SIMD = `{
  const validate = WebAssembly.validate;
  WebAssembly.validate = (bytes) => !bytes.join().endsWith('253,133,2,11') && validate(bytes);
}`;

/** Chromium would start three more renderers for each context, which takes a third of the tests' time. */
const IDLE_RENDERERS = ['SpareRendererForSitePerProcess', 'WebUIOmniboxPopup', 'WebUIOmniboxAimPopup'];
/** Our list replaces Playwright's, so it repeats the features that lose input or ask other hosts. */
const DISTURBANCES = [
  'AimEnabled',
  'AvoidUnnecessaryBeforeUnloadCheckSync',
  'DestroyProfileOnBrowserClose',
  'MediaRouter',
  'NetworkTimeServiceQuerying',
  'OptimizationHints',
  'PaintHolding',
  'PreconnectToSearch',
];

export function launch(): Promise<Browser> {
  const args = [`--disable-features=${[...IDLE_RENDERERS, ...DISTURBANCES].join()}`];
  return chromium.launch({ executablePath: setUpBrowser(), args });
}

/** A folder for `openHarness` with the script of a worker. It holds its own copy of the package, as import maps do not reach it. */
export function workerFolder(entry: URL, variant: Variant): string {
  const outdir = temporaryFolder();
  const banner = { js: variant === 'plain' ? WITHOUT_RELAXED_SIMD : '' };
  buildSync({ entryPoints: [fileURLToPath(entry)], outdir, bundle: true, format: 'esm', banner });
  return outdir;
}

/** A cross-origin isolated Chromium in which the exports of a module can be called. It sees pkg/dist, and the files of `folders`. */
export async function openHarness<Module>(entry: URL, ...folders: string[]) {
  const site = temporaryFolder();
  writeFileSync(join(site, 'index.html'), `<script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>`);
  buildSync({
    entryPoints: [fileURLToPath(entry)],
    outfile: join(site, 'entry.js'),
    bundle: true,
    format: 'esm',
    external: Object.keys(IMPORTS),
  });
  const server = await serveWith(ISOLATION_HEADERS, [
    site,
    join(root, 'pkg/dist'),
    join(root, 'node_modules/onnxruntime-web/dist'),
    ...folders,
  ]);
  const browser = await launch();

  async function openPage(variant: Variant) {
    const page = await browser.newPage();
    const downloaded = new Set<string>();
    page.context().on('request', (request) => {
      if (/(plain|relaxed)\.wasm$/.test(request.url())) downloaded.add(basename(request.url()));
    });
    if (variant === 'plain') await page.addInitScript(WITHOUT_RELAXED_SIMD);
    await page.goto(server.url);
    type Export<Name extends keyof Module> = Extract<Module[Name], (...args: never[]) => unknown>;
    return {
      page,
      call: <Name extends keyof Module & string>(name: Name, ...args: Parameters<Export<Name>>) =>
        page.evaluate(`import('/entry.js').then((entry) => entry.${name}(...${JSON.stringify(args)}))`) as Promise<
          Awaited<ReturnType<Export<Name>>>
        >,
      /** Also checks that the page used the variant that was asked for, and downloaded no other. */
      async close({ usesLowtorch = true } = {}) {
        await page.close();
        assert.deepEqual([...downloaded], usesLowtorch ? [`${variant}.wasm`] : []);
      },
    };
  }

  async function close() {
    await browser.close();
    server.close();
  }

  return { url: server.url, version: browser.version(), openPage, close };
}
