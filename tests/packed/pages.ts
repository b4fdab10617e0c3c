// One site, served in each of the ways in which people serve theirs.

import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { build, createServer } from 'vite';
import { createServer as createOlderServer } from 'vite7';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { answering, answerOn, imports, MODEL, type Project } from '../support/outside.ts';
import { runAndSave } from '../support/try.ts';
import { DIST, host, installed, newPage, projectNamed } from './installed.ts';
import { buildWithWebpack } from './webpack.ts';

const CORS = { 'Access-Control-Allow-Origin': '*' };
const ENTRIES = ['lowtorch', 'lowtorch/numpy', 'lowtorch/preview'];
const OWN_WORKER = `new Promise((resolve) => {
  new Worker(new URL('./worker.js', import.meta.url), { type: 'module' }).onmessage = ({ data }) => resolve(data);
})`;

/** It works out the answer twice: by itself, and in a worker of its own. It has a preview too. */
function writeSite(name: string, script: string, [main, numpy, preview] = ENTRIES, second = OWN_WORKER): Project {
  const site = projectNamed(name);
  site.copyFixture(MODEL, 'public/model.pt2');
  site.write('src/answer.js', `${imports(main, numpy)} export ${answering('/model.pt2')}`);
  site.write('src/worker.js', "import { answer } from './answer.js'; answer().catch(String).then(postMessage);");
  site.write(
    'src/index.js',
    `import '${preview}';
    import { answer } from './answer.js';
    Promise.all([answer(), ${second}]).catch(String).then((value) => {
      document.body.append(Object.assign(document.createElement('output'), { value }));
    });`,
  );
  site.write('index.html', `<lowtorch-preview src="/model.pt2" tab="graph"></lowtorch-preview>${script}`);
  return site;
}

const MODULE_SCRIPT = '<script type="module" src="/src/index.js"></script>';

async function checkSite(t: TestContext, url: string, threads = 2): Promise<void> {
  const page = await newPage(t);
  const wasm = new Set<string>();
  page.context().on('request', (request) => /\.wasm\b/.test(request.url()) && wasm.add(request.url()));
  await page.goto(url);
  assert.equal(await page.locator('body > output').innerText(), `${answerOn(threads)},${answerOn(threads)}`);
  // Each of these two views of the preview has a worker.
  await page.locator('.graph-canvas svg').getByText('<img').first().waitFor();
  await page.getByRole('tab', { name: 'Try it' }).click();
  assert.equal(Object.values(await runAndSave(page))[0]?.size, 3);
  assert.equal(wasm.size, 1, [...wasm].join());
}

const filesAt = (base: string) => ['browser', 'numpy', 'preview'].map((name) => `${base}${name}.js`);

test("a plain module script, from the page's origin", async (t) => {
  const site = writeSite('plain', MODULE_SCRIPT, filesAt('/'));
  await checkSite(t, await host(t, ISOLATION_HEADERS, site.folder, site.path('public'), installed.path(DIST)));
});

for (const [kind, headers, threads] of [
  ['an isolated', ISOLATION_HEADERS, 2],
  ['an ordinary', {}, 1],
] as const) {
  test(`a plain module script from another origin, on ${kind} page with a strict policy`, async (t) => {
    const cdn = await host(t, CORS, installed.path(DIST));
    const site = writeSite('cdn', MODULE_SCRIPT, filesAt(cdn));
    // As docs/hosting.md has it.
    const policy = `default-src 'none'; script-src 'self' 'wasm-unsafe-eval' ${cdn}; worker-src 'self' blob: ${cdn}; connect-src 'self' ${cdn}`;
    const url = await host(t, { ...headers, 'Content-Security-Policy': policy }, site.folder, site.path('public'));
    await checkSite(t, url, threads);
  });
}

test('a Vite build', async (t) => {
  const site = writeSite('vite-build', MODULE_SCRIPT);
  await build({ root: site.folder, logLevel: 'warn' });
  await checkSite(t, await host(t, ISOLATION_HEADERS, site.path('dist')));
});

for (const [version, start] of [
  [8, createServer],
  [7, createOlderServer],
] as const) {
  test(`the development server of Vite ${version}`, async (t) => {
    // At the top, since Vite serves only the files of its own project.
    const site = writeSite('.', MODULE_SCRIPT);
    const options = { host: '127.0.0.1', port: 0, headers: ISOLATION_HEADERS };
    const server = await start({
      root: site.folder,
      logLevel: 'warn',
      server: options,
      optimizeDeps: { entries: 'index.html', force: true },
    });
    t.after(() => server.close());
    await checkSite(t, (await server.listen()).resolvedUrls?.local[0] as string);
  });
}

for (const mode of ['production', 'development'] as const) {
  test(`webpack in ${mode} mode`, async (t) => {
    const site = writeSite(`webpack-${mode}`, '<script defer src="main.js"></script>');
    await buildWithWebpack(site, { mode });
    await checkSite(t, await host(t, ISOLATION_HEADERS, site.folder, site.path('public'), site.path('dist')));
  });
}

test('webpack with a publicPath on another origin', async (t) => {
  const publicPath = await host(t, CORS, installed.path('webpack-cdn/dist'));
  // No browser starts the site's own worker from there.
  const script = `<script defer crossorigin src="${publicPath}main.js"></script>`;
  const site = writeSite('webpack-cdn', script, ENTRIES, 'answer()');
  await buildWithWebpack(site, { mode: 'development', output: { publicPath } });
  await checkSite(t, await host(t, ISOLATION_HEADERS, site.folder, site.path('public')));
});
