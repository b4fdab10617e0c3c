import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import type { Locator, Page } from 'playwright-core';
import { root } from '../../scripts/setup/shell.ts';
import { launch } from '../support/chromium.ts';
import { host, wideModel } from '../support/host.ts';
import { serveSite } from '../support/preview.ts';

const browser = await launch();
after(() => browser.close());
const embed = await serveSite(browser);
const wide = wideModel();
const CONVNET = 'samples/torch-2.16/convnet.pt2';

const preview = (src: string, more = '') => `<lowtorch-preview src="${src}" ${more}></lowtorch-preview>`;
const panel = (scope: Page | Locator) => scope.getByRole('tabpanel');
const drawn = (scope: Page | Locator, text: string) => panel(scope).locator('svg').getByText(text).first().waitFor();

async function run(scope: Page | Locator): Promise<string> {
  await scope.getByRole('tab', { name: 'Try it' }).click();
  await scope.getByRole('button', { name: /^Run/ }).click();
  await scope.getByText(/Ran in/).waitFor();
  return panel(scope).innerText();
}

test('the graph shows without the weights, which come for the first run', async (t) => {
  const server = await host(t, wide);
  const page = await embed(t, preview(server.url, 'tab="graph"'));
  await drawn(page, 'linear');
  await page.waitForLoadState('networkidle');
  t.diagnostic(`${server.requests.length} requests for ${server.bytes()} of ${wide.length} bytes`);
  assert.ok(server.bytes() < wide.length / 10);
  assert.match(await run(page), /\b24\b/);
  assert.equal(await page.locator('lowtorch-preview').getAttribute('tab'), 'try');
});

test('without ranges, all tabs share one download', async (t) => {
  const server = await host(t, wide, { ignoresRanges: true });
  const page = await embed(t, preview(server.url, 'tab="graph"'));
  await drawn(page, 'linear');
  await page.getByRole('tab', { name: 'Overview' }).click();
  assert.match(await run(page), /\b24\b/);
  assert.equal(server.requests.length, 1);
});

test('two previews keep apart, and names stay text', async (t) => {
  const page = await embed(t, preview(CONVNET, 'tab="graph"') + preview('api/markup.pt2'));
  const [first, second] = [page.locator('lowtorch-preview').first(), page.locator('lowtorch-preview').last()];
  assert.match(await run(second), /<img src=x onerror=alert\(1\)>.*2\.5/s);
  await drawn(first, 'features');
  await second.getByRole('tab', { name: 'Graph' }).click();
  await drawn(second, '<img');
  assert.equal(await page.locator('img').count(), 0);
});

test('styles cross in neither direction, and theme picks the colours', async (t) => {
  const css = `* { color: lime !important; font: italic 40px serif !important; letter-spacing: 9px; --text: lime }
    main { text-transform: uppercase } [role=tab] { display: none }`;
  const page = await embed(t, `<p class="card">Outside</p>${preview(CONVNET, 'theme="light"')}`, css);
  const stylesOf = (element: Locator, ...names: string[]) =>
    element.evaluate((node, names) => names.map((name) => getComputedStyle(node).getPropertyValue(name)), names);
  const name = page.locator('.preview-name');
  await page.getByRole('tab', { name: 'Graph' }).waitFor();
  assert.deepEqual(await stylesOf(name, 'color', 'font-size', 'font-style', 'letter-spacing', 'text-transform'), [
    'rgb(33, 29, 26)',
    '15px',
    'normal',
    'normal',
    'none',
  ]);
  assert.deepEqual(await stylesOf(page.getByText('Outside'), 'padding-top', 'box-sizing'), ['0px', 'content-box']);
  await page.evaluate(`document.querySelector('lowtorch-preview').theme = 'dark'`);
  assert.deepEqual(await stylesOf(name, 'color'), ['rgb(239, 236, 243)']);
});

test('a failure is explained, and a new src is followed', async (t) => {
  const page = await embed(t, preview('missing.pt2'));
  const setSrc = (src: string) => page.evaluate(`document.querySelector('lowtorch-preview').src = '${src}'`);
  assert.match(await page.getByRole('alert').innerText(), /missing\.pt2.*404/s);
  await setSrc('index.html');
  await page.getByRole('alert').getByText('NOT_A_MODEL').waitFor();
  await setSrc(CONVNET);
  await page.getByRole('tab', { name: 'Graph' }).waitFor();
  assert.equal(await page.locator('.preview-name').innerText(), 'convnet.pt2');
});

test('removal ends the download and the worker of the graph', async (t) => {
  const { url } = await host(t, wide, { ignoresRanges: true, stallsAfter: 1e6 });
  const page = await embed(t, preview(url) + preview(CONVNET, 'tab="graph"'));
  await page.getByText('Reading the file').first().waitFor();
  await drawn(page, 'features');
  await page.evaluate(`{
    const { terminate } = Worker.prototype;
    Worker.prototype.terminate = function () {
      window.hasEnded = true;
      terminate.call(this);
    };
    undefined;
  }`);
  await Promise.all([
    page.waitForEvent('requestfailed', (request) => request.url() === url),
    page.waitForFunction(() => 'hasEnded' in window),
    page.evaluate(`document.querySelector('main').replaceChildren()`),
  ]);
});

test('removal frees the session', { timeout: 60_000 }, async (t) => {
  const page = await embed(t, preview(CONVNET));
  await page.evaluate(`{
    const post = Worker.prototype.postMessage;
    let session;
    window.freed = new Promise((resolve) => {
      Worker.prototype.postMessage = function (call, ...rest) {
        if (call.task?.kind === 'run') session = call.task.session;
        if (call.method === 'drop' && call.id === session) resolve(!document.querySelector('lowtorch-preview'));
        post.call(this, call, ...rest);
      };
    });
    undefined;
  }`);
  await run(page);
  await page.evaluate(`document.querySelector('lowtorch-preview').remove()`);
  assert.equal(await page.evaluate('freed'), true);
});

test('it can be imported twice and under Node, and lowtorch alone holds none of it', async (t) => {
  const page = await embed(t, preview(CONVNET));
  await page.evaluate(`import('/preview.js?again').then(() => {})`);
  await page.getByRole('tab', { name: 'Graph' }).waitFor();
  await assert.doesNotReject(import('lowtorch/preview'));
  const built = (file: string) => readFileSync(join(root, 'pkg/dist', file), 'utf8');
  assert.doesNotMatch(built('browser.js'), /preview|customElements/);
  const imported = [...built('preview.js').matchAll(/\bimport(?:\{[^}]*\}from)?"([^"]+)"/g)].map(([, path]) => path);
  assert.deepEqual([...new Set(imported)], ['./browser.js']);
});
