// Drives the Graph view.

import { downloadBy, region } from './page.ts';
import { linesOf, type Open, type Opening } from './views.ts';

export async function openGraph(open: Open, path: string, opening?: Opening) {
  const view = await open(path, 'Graph', opening);
  const page = view.page();
  const canvas = view.getByRole('application');
  const boxes = canvas.locator('.graph-box');
  await boxes.first().waitFor();
  const details = region(view, 'Details');
  const settled = () => view.locator('.graph-panes[aria-busy=false]').waitFor();
  const button = (name: string | RegExp) => view.getByRole('button', { name, exact: true });
  return {
    page,
    view,
    canvas,
    details,
    button,
    settled,
    box: (title: string) =>
      boxes
        .filter({ has: page.getByText(title, { exact: true }) })
        .locator('text')
        .first(),
    picked: canvas.locator('.graph-box[data-picked]'),
    titles: () => settled().then(() => boxes.locator('> text:first-of-type').allTextContents()),
    async rows(title: string) {
      const list = details.getByRole('list', { name: title, exact: true });
      await list.waitFor();
      return linesOf(list.getByRole('listitem'));
    },
    async camera() {
      const transform = await canvas.locator('.graph-camera').getAttribute('transform');
      const [x = 0, y = 0, scale = 0] = transform?.match(/-?[\d.]+(e-?\d+)?/g)?.map(Number) ?? [];
      return { x, y, scale };
    },
    async find(text: string) {
      await view.getByRole('searchbox').fill(text);
      await view.getByRole('searchbox').press('Enter');
      await settled();
    },
    async savedSvg() {
      const { name, bytes } = await downloadBy(button('Save as SVG'));
      const parsed = await page.evaluate((text) => {
        const file = new DOMParser().parseFromString(text, 'image/svg+xml');
        return {
          tags: [...new Set(Array.from(file.querySelectorAll('*'), (element) => element.localName))].sort(),
          texts: Array.from(file.querySelectorAll('text'), (element) => element.textContent),
          boxes: file.querySelectorAll('.graph-box').length,
        };
      }, bytes.toString());
      return { name, source: bytes.toString(), ...parsed };
    },
  };
}
