// Runs the code of the manual. Each block gets a folder with the files that docs/development.md lists.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type TestContext, test } from 'node:test';
import { transformSync } from 'esbuild';
import { unzipSync } from 'fflate';
import type { Page } from 'playwright-core';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { fixtures } from '../support/fixtures.ts';
import { type Block, blocksIn } from '../support/manual.ts';
import type { Project } from '../support/outside.ts';
import { DIST, host, installed, NODE_TYPES, newPage, projectNamed, typeCheck } from './installed.ts';

const NEEDS_PAGE = /\b(document|window|location\.|showSaveFilePicker|crossOriginIsolated)/;
const IMPORTS = { lowtorch: '/browser.js', 'lowtorch/numpy': '/numpy.js', 'lowtorch/preview': '/preview.js' };
/** No test can answer the real dialog. */
const SAVE_WITHOUT_ASKING = `showSaveFilePicker = async ({ suggestedName }) =>
  (await navigator.storage.getDirectory()).getFileHandle(suggestedName, { create: true })`;

const manual = projectNamed('manual');
manual.lend('vite');
const files = Object.entries(unzipSync(readFileSync(join(fixtures, 'manual.zip'))));
const nameOf = ({ place }: Block) => place.replace(/\W/g, '-');

function folderFor(block: Block): Project {
  const project = projectNamed(`manual/${nameOf(block)}`);
  for (const [name, bytes] of files) project.write(name, bytes);
  return project;
}

async function open(t: TestContext, project: Project, html: string) {
  project.write('index.html', `<!doctype html><link rel="icon" href="data:,">${html}`);
  const page = await newPage(t);
  await page.addInitScript(SAVE_WITHOUT_ASKING);
  const url = await host(t, ISOLATION_HEADERS, project.folder, installed.path(DIST), installed.folder);
  const missing: string[] = [];
  page.on('response', (response) => response.status() >= 400 && missing.push(response.url()));
  await page.goto(url, { waitUntil: 'networkidle' });
  assert.deepEqual(missing, []);
  return page;
}

/** A preview catches its errors and shows them, so the page itself throws none. */
async function assertPreviewsWork(page: Page): Promise<void> {
  for (const preview of await page.locator('lowtorch-preview').all()) {
    const alerts = preview.getByRole('alert');
    const content = preview.getByRole('tabpanel').locator('.facts, .graph-box, .try');
    await content.or(alerts).first().waitFor();
    await preview.getByRole('progressbar').first().waitFor({ state: 'detached' });
    assert.deepEqual(await alerts.allInnerTexts(), []);
  }
}

const scripts = blocksIn('ts', 'js', 'typescript', 'javascript');

test("the manual's scripts type-check", () => {
  assert.ok(scripts.length > 0);
  for (const block of scripts) manual.write(`${nameOf(block)}.ts`, `${block.code}\nexport {};`);
  // TypeScript's own library lacks it.
  manual.write('picker.d.ts', 'declare function showSaveFilePicker(options: object): Promise<FileSystemFileHandle>;');
  const names = scripts.map((block) => `${nameOf(block)}.ts`);
  typeCheck(manual, '--module', 'nodenext', '--skipLibCheck', ...NODE_TYPES, 'picker.d.ts', ...names);
});

for (const block of scripts) {
  test(`the script at ${block.place} runs`, async (t) => {
    const project = folderFor(block);
    project.write('main.js', transformSync(block.code, { loader: 'ts' }).code);
    if (!NEEDS_PAGE.test(block.code)) return void project.node('main.js');
    const page = await open(t, project, `<script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>`);
    await page.evaluate("import('/main.js').then(() => {})");
    await assertPreviewsWork(page);
  });
}

for (const block of blocksIn('html')) {
  test(`the page at ${block.place} loads`, async (t) =>
    assertPreviewsWork(await open(t, folderFor(block), block.code)));
}

for (const block of blocksIn('sh', 'bash')) {
  const commands = block.code.replaceAll('\\\n', '').match(/(?<=^ *(npx )?)lowtorch .*/gm);
  if (!commands) continue;
  test(`the commands at ${block.place} run`, () => {
    folderFor(block).run('sh', '-ec', [`PATH="${installed.path('node_modules/.bin')}:$PATH"`, ...commands].join('\n'));
  });
}
