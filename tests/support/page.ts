import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, type TestContext } from 'node:test';
import type { BrowserContextOptions, Locator, Page } from 'playwright-core';
import { root } from '../../scripts/setup/shell.ts';
import { launch } from './chromium.ts';
import { serve } from './server.ts';

/**
 * Serves the built page as a plain static server would, under /dist/, and the files of `folders` at the root.
 * A test fails if its page throws, breaks its security policy, or asks another origin for anything.
 */
export async function servePage(...folders: string[]) {
  const server = await serve(join(root, 'www'), ...folders);
  const browser = await launch();
  after(async () => {
    await browser.close();
    server.close();
  });

  async function openPage(t: TestContext, query = '', options: BrowserContextOptions = {}): Promise<Page> {
    const context = await browser.newContext({ serviceWorkers: 'block', ...options });
    const page = await context.newPage();
    const problems: string[] = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (message) => /Content Security Policy/.test(message.text()) && problems.push(message.text()));
    context.on('request', (request) => {
      if (new URL(request.url()).origin !== new URL(server.url).origin) problems.push(request.url());
    });
    t.after(async () => {
      await context.close();
      assert.deepEqual(problems, []);
    });
    await page.goto(`${server.url}dist/${query}`);
    return page;
  }
  return { openPage, server, browser };
}

/** A drop as the browser delivers one from the desktop. */
export async function drop(page: Page, paths: string[], at = { x: 640, y: 40 }): Promise<void> {
  const devtools = await page.context().newCDPSession(page);
  const data = { items: [], files: paths, dragOperationsMask: 1 };
  for (const type of ['dragEnter', 'dragOver', 'drop'] as const) {
    await devtools.send('Input.dispatchDragEvent', { type, ...at, data });
  }
}

export const pick = (page: Page, ...paths: string[]) => page.locator('input[type=file]').first().setInputFiles(paths);

export const region = (scope: Page | Locator, name: string) => scope.getByRole('region', { name, exact: true });

/** A model shows before it is lowered and converted, and both redraw its tabs. */
export async function opened(page: Page): Promise<void> {
  await page.getByRole('tablist').waitFor();
  await region(page, 'Model').getByRole('progressbar').first().waitFor({ state: 'hidden' });
}

export async function openTab(page: Page, name: string): Promise<Locator> {
  await opened(page);
  await page.getByRole('tab', { name }).click();
  return page.getByRole('tabpanel', { name });
}

export async function downloadBy(button: Locator): Promise<{ name: string; path: string; bytes: Buffer }> {
  const [download] = await Promise.all([button.page().waitForEvent('download'), button.click()]);
  const path = await download.path();
  return { name: download.suggestedFilename(), path, bytes: readFileSync(path) };
}

/** Keeps from its worker the next `message` for which the JavaScript `condition` holds. The result delivers it. */
export async function holdNextMessage(page: Page, condition: string): Promise<() => Promise<void>> {
  const held = await page.evaluateHandle<{ deliver: Promise<() => void> }>(`({
    deliver: new Promise((hold) => {
      const { postMessage } = Worker.prototype;
      Worker.prototype.postMessage = function (message, ...rest) {
        const deliver = () => postMessage.call(this, message, ...rest);
        if (!(${condition})) return deliver();
        Worker.prototype.postMessage = postMessage;
        hold(deliver);
      };
    }),
  })`);
  return () => held.evaluate(async ({ deliver }) => (await deliver)());
}
