// How soon the page shows a graph, and whether using it holds up the main thread.

import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { launch } from '../../tests/support/chromium.ts';
import { temporaryFolder } from '../../tests/support/fixtures.ts';
import { median } from '../../tests/support/median.ts';
import { exportModels, modelsFolder, sourceOf } from '../../tests/support/models.ts';
import { longNodes, writeOnnx } from '../../tests/support/onnx-file.ts';
import { drop, openTab } from '../../tests/support/page.ts';
import { serve } from '../../tests/support/server.ts';
import { buildPage } from '../build/page.ts';
import { root } from '../setup/shell.ts';
import { row } from './options.ts';

const FRESH_PAGES = 5;
const NODES = 10_000;

/** Opens the Graph tab as soon as there is one, and notes the frame after the first box. */
const WATCH = `globalThis.longTasks = [];
new PerformanceObserver((list) => longTasks.push(...list.getEntries().map((task) => task.duration)))
  .observe({ type: 'longtask' });
addEventListener('drop', () => { globalThis.dropped = performance.now(); }, true);
globalThis.shown = new Promise((resolve) => new MutationObserver((_, observer) => {
  [...document.querySelectorAll('[role=tab][aria-selected=false]')].find((tab) => tab.textContent === 'Graph')?.click();
  if (!document.querySelector('.graph-box')) return;
  observer.disconnect();
  requestAnimationFrame(() => resolve(performance.now() - dropped));
}).observe(document.body, { childList: true, subtree: true })); 0`;

/** The milliseconds to the graph and to unfold all of it, and the longest task until the graph and after it. */
async function measure(page: Page, path: string): Promise<number[]> {
  const longestTask = () => page.evaluate<number>('Math.max(0, ...longTasks.splice(0))');
  await page.evaluate(WATCH);
  await drop(page, [path]);
  const toGraph = await page.evaluate<number>('shown');
  const whileOpening = await longestTask();

  const view = await openTab(page, 'Graph');
  const settled = () => view.locator('.graph-panes[aria-busy=false]').waitFor();
  const unfoldAll = view.getByRole('button', { name: 'Unfold all' });
  const toUnfold = await unfoldAll.evaluate(async (button: HTMLButtonElement) => {
    if (button.disabled) return 0;
    const start = performance.now();
    button.click();
    do await new Promise(requestAnimationFrame);
    while (document.querySelector('.graph-panes[aria-busy=true]'));
    return performance.now() - start;
  });
  const canvas = view.getByRole('application');
  for (const key of ['PageDown', '-']) for (let step = 0; step < 12; step++) await canvas.press(key, { delay: 20 });
  await canvas.press('0');
  await view.getByRole('searchbox').pressSequentially('add');
  await view.getByRole('searchbox').press('Shift+Enter');
  await view.getByRole('list', { name: 'Became' }).getByRole('button').first().click();
  await view.getByRole('list', { name: 'Came from' }).waitFor();
  await settled();
  const inUse = await longestTask();

  // A figure of 0 means something only if a long task would have been seen.
  await page.evaluate('setTimeout(() => { for (const end = performance.now() + 60; performance.now() < end; ); })');
  await page.waitForFunction(() => Reflect.get(globalThis, 'longTasks').length > 0);
  return [toGraph, toUnfold, whileOpening, inUse];
}

export async function timeGraphs(filters: string[]): Promise<void> {
  const folder = temporaryFolder();
  const long = (shape: 'flat' | 'nested') => writeOnnx(join(folder, `${shape}.onnx`), 'x', longNodes(NODES, shape));
  const models = [
    ...exportModels(filters, { peer: false }).map((name) => [name, join(modelsFolder, sourceOf(name))] as const),
    ...(['flat', 'nested'] as const).map((shape) => [`${NODES} nodes, ${shape}`, long(shape)] as const),
  ];
  await buildPage();
  const [server, browser] = [await serve(join(root, 'www/dist')), await launch()];
  try {
    console.log(`Chromium ${browser.version()}. Each cell is the median / the most, in ms. A long task is over 50 ms`);
    row('model', 'drop to graph', 'unfold all', 'task in opening', 'task in use');
    for (const [name, path] of models) {
      const runs: number[][] = [];
      for (let run = 0; run < FRESH_PAGES; run++) {
        const page = await browser.newPage({ serviceWorkers: 'block' });
        await page.goto(server.url);
        runs.push(await measure(page, path));
        await page.close();
      }
      const columns = [0, 1, 2, 3].map((column) => runs.map((figures) => figures[column] ?? 0));
      row(name, ...columns.map((all) => [median(all), Math.max(...all)].map(Math.round).join(' / ')));
    }
  } finally {
    await browser.close();
    server.close();
  }
}
