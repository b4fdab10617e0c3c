import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, type TestContext } from 'node:test';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { root } from '../../scripts/setup/shell.ts';
import { fixtures, temporaryFolder } from './fixtures.ts';
import { serveWith } from './server.ts';

/** What docs/hosting.md asks of a site, and any loopback port for the models. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self' 'wasm-unsafe-eval'",
  "style-src 'self'",
  'connect-src http://127.0.0.1:*',
].join(';');

/** A site with a strict policy that embeds previews. It serves pkg/dist, the fixtures and `folders`. */
export async function serveSite(browser: Browser, ...folders: string[]) {
  const site = temporaryFolder();
  const server = await serveWith({ 'Content-Security-Policy': POLICY }, [
    site,
    join(root, 'pkg/dist'),
    fixtures,
    ...folders,
  ]);
  after(server.close);

  return async function embed(t: TestContext, body: string, css = '', options?: BrowserContextOptions): Promise<Page> {
    const head = `<title>A site</title><meta name="viewport" content="width=device-width">
      <link rel="stylesheet" href="site.css"><script type="module" src="preview.js"></script>`;
    writeFileSync(join(site, 'index.html'), `<!doctype html><html lang="en">${head}<main>${body}</main>`);
    writeFileSync(join(site, 'site.css'), css);
    const page = await browser.newPage(options);
    const problems: string[] = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (message) => /Content Security Policy/.test(message.text()) && problems.push(message.text()));
    t.after(async () => {
      await page.close();
      assert.deepEqual(problems, []);
    });
    await page.goto(server.url);
    return page;
  };
}
