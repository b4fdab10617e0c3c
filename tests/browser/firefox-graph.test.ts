// The main checks of the Graph view in Firefox, on the page and in the packed preview.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import type { ElementHandle, Page } from 'puppeteer-core';
import { root } from '../../scripts/setup/shell.ts';
import { startFirefox } from '../support/firefox.ts';
import { fixtures, temporaryFolder } from '../support/fixtures.ts';
import { serve } from '../support/server.ts';

const { openPage, takeDownload } = await startFirefox();

const site = temporaryFolder();
writeFileSync(
  join(site, 'embedded.html'),
  `<!doctype html><script type="module" src="preview.js"></script>
  <lowtorch-preview src="inspected/structures.onnx"></lowtorch-preview>`,
);
const server = await serve(site, join(root, 'www'), join(root, 'pkg/dist'), fixtures);
after(server.close);

const PLACES = { 'on the page': 'dist/?model=/inspected/structures.onnx', 'in a preview': 'embedded.html' };

/** Waits for a match that has `text`, be it in the page or in a preview. */
async function find(page: Page, selector: string, text = '') {
  const found = await page.waitForFunction(
    (selector, text) => {
      const scope = document.querySelector('lowtorch-preview')?.shadowRoot ?? document;
      return [...scope.querySelectorAll(selector)].find((element) => element.textContent.includes(text));
    },
    {},
    selector,
    text,
  );
  return found.asElement() as ElementHandle;
}

for (const [place, path] of Object.entries(PLACES)) {
  test(`Firefox unfolds, searches and saves a graph, ${place}`, { timeout: 120_000 }, async (t) => {
    const page = await openPage(t, server.url + path);
    await find(page, '.facts', 'Opset17');
    await find(page, '.facts', 'a run, at batch = 1');
    await (await find(page, '[role=tab]', 'Graph')).click();
    await find(page, '.graph-box', 'shape = [-1, 2, 3]');
    await (await find(page, '.graph-box', '+ If')).click();
    await find(page, '.graph-subgraph', 'else_branch');

    await (await find(page, '.graph-search input')).type('LeakyRelu\n');
    await find(page, '.graph-details li', 'alpha0.25');
    await (await find(page, 'button', 'Save as SVG')).click();
    const svg = (await takeDownload('structures.svg', t.signal)).toString();
    const labels = [...svg.matchAll(/font-style="italic"[^>]*>([^<]*)/g)].map(([, label]) => label);
    assert.deepEqual(labels, ['function', 'then_branch', 'else_branch']);
  });
}
