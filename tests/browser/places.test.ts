// The places in a browser that are no page: where workers cannot be started, or memory is short.

import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { after, type TestContext, test } from 'node:test';
import { chromium } from 'playwright-core';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { setUpBrowser } from '../../scripts/setup/browser.ts';
import { root } from '../../scripts/setup/shell.ts';
import { launch } from '../support/chromium.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { answering, answerOn, imports, MODEL, Project } from '../support/outside.ts';
import { serveWith } from '../support/server.ts';

const browser = await launch();
after(() => browser.close());

/** The package, a model, and `main.js`, in which `outcome()` gives the answer or the error. */
function siteWith(main: string): Project {
  const site = new Project();
  cpSync(join(root, 'pkg/dist'), site.folder, { recursive: true });
  site.copyFixture(MODEL, 'model.pt2');
  site.write('index.html', '<!doctype html>');
  const outcome = "const outcome = () => answer().catch((error) => error.code + ': ' + error.message);";
  site.write('main.js', `${imports('./browser.js', './numpy.js')} ${answering('model.pt2')} ${outcome} ${main}`);
  return site;
}

async function visit(t: TestContext, site: Project, headers: Record<string, string> = {}) {
  const server = await serveWith(headers, [site.folder]);
  t.after(server.close);
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(server.url);
  return page;
}

/** Runs `code` first in every worker of the package. */
function inWorkers(site: Project, code: string): Project {
  cpSync(site.path('worker.js'), site.path('real-worker.js'));
  site.write('first.js', code);
  site.write('worker.js', "import './first.js'; import './real-worker.js';");
  return site;
}

const IN_PAGE = 'export const result = outcome();';
const RESULT = "import('./main.js').then((main) => main.result)";

for (const headers of [{}, ISOLATION_HEADERS]) {
  const isolated = headers === ISOLATION_HEADERS ? 'an isolated ' : 'a ';

  test(`${isolated}service worker converts and runs a model`, async (t) => {
    const site = siteWith(
      'onmessage = (event) => event.waitUntil(outcome().then((text) => event.source.postMessage(text)));',
    );
    const page = await visit(t, site, headers);
    const answer = await page.evaluate(async () => {
      await navigator.serviceWorker.register('main.js', { type: 'module' });
      (await navigator.serviceWorker.ready).active?.postMessage(0);
      return new Promise((resolve) => {
        navigator.serviceWorker.onmessage = ({ data }) => resolve(data);
      });
    });
    assert.equal(answer, answerOn(1));
  });

  test(`${isolated}SharedWorker converts and runs a model`, async (t) => {
    const page = await visit(
      t,
      siteWith('onconnect = async ({ ports }) => ports[0].postMessage(await outcome());'),
      headers,
    );
    const answer = await page.evaluate(
      "new Promise((resolve) => { new SharedWorker('main.js', { type: 'module' }).port.onmessage = ({ data }) => resolve(data); })",
    );
    assert.match(String(answer), /^2,3,4 on [12]$/);
  });
}

async function inExtension(t: TestContext, policy: string): Promise<unknown> {
  const site = siteWith('globalThis.result = outcome();');
  const manifest = {
    manifest_version: 3,
    name: 'lowtorch',
    version: '1',
    background: { service_worker: 'main.js', type: 'module' },
    content_security_policy: { extension_pages: policy },
  };
  site.write('manifest.json', JSON.stringify(manifest));
  const context = await chromium.launchPersistentContext(temporaryFolder(), {
    executablePath: setUpBrowser(),
    ignoreDefaultArgs: ['--disable-extensions'],
    args: [`--load-extension=${site.folder}`],
  });
  t.after(() => context.close());
  const background = context.serviceWorkers()[0] ?? (await context.waitForEvent('serviceworker'));
  // The debugger may get in before the script has run.
  for (;;) {
    const result = await background.evaluate('globalThis.result');
    if (result) return result;
  }
}

test("an extension's background converts and runs a model", { timeout: 120_000 }, async (t) => {
  assert.equal(await inExtension(t, "script-src 'self' 'wasm-unsafe-eval'"), answerOn(1));
});

test('an extension whose policy forbids wasm is told so', { timeout: 120_000 }, async (t) => {
  assert.match(
    String(await inExtension(t, "script-src 'self'")),
    /^INTERNAL: could not load .*Add 'wasm-unsafe-eval'/s,
  );
});

test('a page that is isolated but cannot share memory runs on one thread', async (t) => {
  const page = await visit(t, inWorkers(siteWith(IN_PAGE), 'delete globalThis.SharedArrayBuffer;'), ISOLATION_HEADERS);
  assert.equal(await page.evaluate(RESULT), answerOn(1));
});

const refusingMemory = (mostPages: number) => `WebAssembly.Memory = class extends WebAssembly.Memory {
  constructor(limits) {
    if (limits.maximum > ${mostPages}) throw new RangeError('Out of memory');
    super(limits);
  }
};`;

test('a page that is refused 4 GB of memory runs in less, on all its threads', async (t) => {
  const page = await visit(t, inWorkers(siteWith(IN_PAGE), refusingMemory(4096)), ISOLATION_HEADERS);
  assert.equal(await page.evaluate(RESULT), answerOn(2));
});

test('a page that is refused all memory is told so', async (t) => {
  const page = await visit(t, inWorkers(siteWith(IN_PAGE), refusingMemory(0)));
  assert.match(await page.evaluate(RESULT), /^LIMIT: the wasm could not start: Out of memory/);
});
