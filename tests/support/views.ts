// Opens a view of a model on the page and in the packed preview, so that one test serves both.

import { basename, relative } from 'node:path';
import { type TestContext, test } from 'node:test';
import type { BrowserContextOptions, Locator } from 'playwright-core';
import { fixtures, temporaryFolder } from './fixtures.ts';
import { openTab, pick, servePage } from './page.ts';
import { serveSite } from './preview.ts';

export interface Opening extends BrowserContextOptions {
  /** The files of weights that go with the model. A preview finds them by itself. */
  data?: string[];
}

/** Gives the panel of a tab, once the model is lowered. */
export type Open = (path: string, tab: 'Overview' | 'Graph' | 'Weights', opening?: Opening) => Promise<Locator>;

const VIEWPORT = { width: 1280, height: 1100 };

/** A model is one of the fixtures, or lies in `folder`. */
export async function serveViews() {
  const folder = temporaryFolder();
  const { openPage, browser } = await servePage();
  const embed = await serveSite(browser, folder);

  const onPage =
    (t: TestContext): Open =>
    async (path, tab, { data = [], ...options } = {}) => {
      const page = await openPage(t, '', { viewport: VIEWPORT, ...options });
      await pick(page, path, ...data);
      return openTab(page, tab);
    };

  const inPreview =
    (t: TestContext): Open =>
    async (path, tab, { data: _, ...options } = {}) => {
      const src = path.startsWith(folder) ? basename(path) : relative(fixtures, path);
      const element = `<lowtorch-preview src="${src}" tab="${tab.toLowerCase()}"></lowtorch-preview>`;
      const page = await embed(t, element, '', { viewport: VIEWPORT, ...options });
      await page.getByRole('tablist').waitFor();
      await page.locator('.preview-title').getByRole('progressbar').waitFor({ state: 'hidden' });
      return page.getByRole('tabpanel', { name: tab });
    };

  function testBoth(title: string, check: (open: Open, place: string) => Promise<void>): void {
    test(`${title}, on the page`, (t) => check(onPage(t), 'page'));
    test(`${title}, in a preview`, (t) => check(inPreview(t), 'preview'));
  }
  return { folder, openPage, embed, onPage, testBoth };
}

/** The text of each match, on one line. */
export const linesOf = async (matches: Locator) =>
  (await matches.allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim());
