// The Try it view has two hosts: the page, and the packed preview on another site.

import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { after, type TestContext, test } from 'node:test';
import type { Page } from 'playwright-core';
import { faultsOf } from './accessibility.ts';
import { temporaryFolder } from './fixtures.ts';
import { servePage } from './page.ts';
import { serveSite } from './preview.ts';
import { serveWith } from './server.ts';
import { openToTry } from './try.ts';

const OPTIONS = { viewport: { width: 1280, height: 1000 } };
const CORS = { 'Access-Control-Allow-Origin': '*', 'Access-Control-Expose-Headers': '*' };

/** A path, or a name and a content. */
type Companion = string | [name: string, content: string];

export interface Host {
  page: Page;
  isPreview: boolean;
  /** The page gets the files in one drop. A preview gets the model as its `src`, and the others lie beside that. */
  open(model: string, ...companions: Companion[]): Promise<void>;
  /** Fails on a serious fault of accessibility. A preview draws the same, so only the page is checked. */
  check(state: string): Promise<void>;
}

type Body = (host: Host) => Promise<void>;

export async function serveHosts() {
  const { openPage, browser } = await servePage();
  const embed = await serveSite(browser);
  const shelf = temporaryFolder();
  const server = await serveWith(CORS, [shelf]);
  after(server.close);
  let count = 0;

  /** Each copy has a new name, by which a test knows that the last model is gone. */
  function shelve(model: string, companions: Companion[]) {
    const name = `${++count}-${basename(model)}`;
    mkdirSync(join(shelf, `${count}`));
    const paths = [model, ...companions].map((file) => {
      const own = typeof file === 'string' ? basename(file) : file[0];
      const path = join(shelf, `${count}`, own.replace(basename(model), name));
      if (typeof file === 'string') copyFileSync(file, path);
      else writeFileSync(path, file[1]);
      return path;
    });
    return { name, url: `${server.url}${count}/${name}`, paths: paths as [string, ...string[]] };
  }

  async function pageHost(t: TestContext): Promise<Host> {
    const page = await openPage(t, '', OPTIONS);
    return {
      page,
      isPreview: false,
      open: (model, ...companions) => openToTry(page, ...shelve(model, companions).paths),
      async check(state) {
        assert.deepEqual(await faultsOf(page, state), []);
        await page.setViewportSize(OPTIONS.viewport);
      },
    };
  }

  async function previewHost(t: TestContext): Promise<Host> {
    const page = await embed(t, '<lowtorch-preview tab="try"></lowtorch-preview>', '', OPTIONS);
    async function open(model: string, ...companions: Companion[]) {
      const { name, url } = shelve(model, companions);
      await page.locator('lowtorch-preview').evaluate((preview, url) => preview.setAttribute('src', url), url);
      await page.locator('.preview-name').getByText(name).waitFor();
      await page.locator('.preview-title progress').waitFor({ state: 'hidden' });
    }
    return { page, isPreview: true, open, check: async () => {} };
  }

  const inPage = (title: string, body: Body) => test(title, async (t) => body(await pageHost(t)));
  function inBoth(title: string, body: Body) {
    inPage(title, body);
    test(`${title}, in a preview`, async (t) => body(await previewHost(t)));
  }
  return { inPage, inBoth };
}
