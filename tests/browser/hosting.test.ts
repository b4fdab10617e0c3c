import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { after, type TestContext, test } from 'node:test';
import { setTimeout as pause } from 'node:timers/promises';
import type { Page } from 'playwright-core';
import sirv from 'sirv';
import { servePageIsolated } from '../../scripts/build/page.ts';
import { root } from '../../scripts/setup/shell.ts';
import { checkModel } from '../support/cases.ts';
import { launch } from '../support/chromium.ts';
import { convnet, fixtures, temporaryFolder } from '../support/fixtures.ts';
import { host } from '../support/host.ts';
import { downloadBy, drop, openTab } from '../support/page.ts';
import { serve } from '../support/server.ts';

const POLL_MS = 50;

const browser = await launch();
after(() => browser.close());

/** Returns once the service worker has kept the page. */
async function visit(t: TestContext, url: string): Promise<Page> {
  const context = await browser.newContext();
  t.after(() => context.close());
  const page = await context.newPage();
  await page.goto(url);
  await page.waitForFunction(() => navigator.serviceWorker.controller?.state === 'activated');
  return page;
}

/** A copy of the built page, under a path. */
async function deploy(t: TestContext) {
  const site = temporaryFolder();
  const folder = join(site, 'some/path');
  cpSync(join(root, 'www/dist'), folder, { recursive: true });
  const server = await serve(site);
  t.after(server.close);
  return { folder, url: `${server.url}some/path/` };
}

/** Gives the page two models: one to convert and download, and one to run. Tells how many threads ran it. */
async function convertAndRun(page: Page): Promise<number> {
  await drop(page, [convnet]);
  const { bytes } = await downloadBy(page.getByRole('button', { name: /^Download/ }).first());
  await checkModel(bytes, [JSON.parse(readFileSync(`${convnet}.json`, 'utf8'))]);

  await drop(page, [join(fixtures, 'api/markup.pt2')]);
  await page.getByRole('heading', { name: 'markup.pt2' }).waitFor();
  const panel = await openTab(page, 'Try it');
  await panel.getByRole('button', { name: /^Run/ }).click();
  const timing = await panel.getByText(/Ran in/).innerText();
  assert.match(await panel.innerText(), /2\.5.*[-−]3.*1\.25/s);
  return Number(/on (\d+) thread/.exec(timing)?.[1]);
}

const cachedUrls = (page: Page) =>
  page.evaluate(async () => {
    const keys = (await caches.keys()).map(async (name) => (await caches.open(name)).keys());
    return (await Promise.all(keys)).flat().map(({ url }) => url);
  });

test('after one visit to npm start, the page works without the server, and on several threads', async (t) => {
  const server = await servePageIsolated(0);
  const page = await visit(t, server.resolvedUrls?.local[0] as string).finally(() => server.close());
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Network.clearBrowserCache');
  await page.reload();
  await page.getByRole('button', { name: 'Draw one for me' }).click();
  await page.getByText('Looks like 3').waitFor();
  const threads = await convertAndRun(page);
  assert.equal(threads > 1, availableParallelism() > 1);
  await (await openTab(page, 'Graph')).locator('svg').getByText('<img').first().waitFor();
  assert.equal((await cachedUrls(page)).filter((url) => url.endsWith('.wasm')).length, 1);
});

test('a second visit gets the offline copy when the server answers 502, or hangs', async (t) => {
  const files = sirv(join(root, 'www/dist'), { dev: true });
  let answer: RequestListener = files;
  const server = createServer((request, response) => answer(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const page = await visit(t, `http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  const failures: RequestListener[] = [(_, response) => void response.writeHead(502).end('Bad gateway'), () => {}];
  for (answer of failures) {
    await page.reload();
    await page.getByText('Drop a model here').waitFor();
  }
});

test('linked models and range requests pass the cache by', async (t) => {
  const { folder, url } = await deploy(t);
  cpSync(convnet, join(folder, 'near.pt2'));
  const page = await visit(t, url);
  const before = await cachedUrls(page);
  for (const model of ['near.pt2', (await host(t, readFileSync(convnet))).url]) {
    await page.goto(`${url}?model=${model}`);
    await page.getByRole('button', { name: /^Download/ }).waitFor();
  }
  assert.deepEqual(await cachedUrls(page), before);
  const example = before.find((url) => url.endsWith('.pt2')) as string;
  const start = page.evaluate(async (url) => (await fetch(url, { headers: { Range: 'bytes=0-1' } })).text(), example);
  assert.equal(await start, 'PK');
});

test('a new build shows at once, and replaces the cache when the old tabs are gone', { timeout: 60_000 }, async (t) => {
  const { folder, url } = await deploy(t);
  const page = await visit(t, url);
  const [old = ''] = await page.evaluate(() => caches.keys());
  const edit = (file: string, from: string, to: string) =>
    writeFileSync(join(folder, file), readFileSync(join(folder, file), 'utf8').replace(from, to));
  edit('index.html', '<title>', '<title>New ');
  edit('service-worker.js', old.slice(-16), 'next');
  await page.reload();
  assert.match(await page.title(), /^New /);
  await page.evaluate(async () => void (await (await navigator.serviceWorker.ready).update()));
  while (await page.evaluate(async () => !(await navigator.serviceWorker.ready).waiting)) await pause(POLL_MS);
  // The same origin, outside the page's path.
  writeFileSync(join(folder, '../other.html'), '');
  await page.goto(new URL('../other.html', url).href);
  while (await page.evaluate((name) => caches.has(name), old)) await pause(POLL_MS);
  assert.deepEqual(await page.evaluate(() => caches.keys()), [`${old.slice(0, -16)}next`]);
});

test('the content security policy stops inline scripts, inline styles, eval, and images and sound from blobs', async (t) => {
  const page = await visit(t, (await deploy(t)).url);
  const blocked = await page.evaluate(`new Promise((resolve) => {
    const seen = [];
    addEventListener('securitypolicyviolation', (event) => {
      if (seen.push(event.effectiveDirective + ' ' + event.blockedURI) === 5) resolve(seen.sort());
    });
    for (const tag of ['script', 'style']) document.head.append(Object.assign(document.createElement(tag), { textContent: '0' }));
    setTimeout('0');
    for (const element of [new Image(), new Audio()]) element.src = URL.createObjectURL(new Blob());
  })`);
  assert.deepEqual(blocked, [
    'img-src blob',
    'media-src blob',
    'script-src eval',
    'script-src-elem inline',
    'style-src-elem inline',
  ]);
});
