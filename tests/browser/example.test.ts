import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { Page } from 'playwright-core';
import { servePage } from '../support/page.ts';

const { openPage } = await servePage();

const oval = (x: number, y: number, width: number, height: number) =>
  Array.from({ length: 13 }, (_, step) => {
    const angle = (step * Math.PI) / 6;
    return `${x + width * Math.sin(angle)},${y - height * Math.cos(angle)}`;
  }).join(' ');

/** Strokes through points, in hundredths of the pad. Some are small, or in a corner. */
const DRAWINGS = {
  0: [oval(50, 50, 24, 38)],
  1: ['85,8 84,40'],
  2: ['25,30 40,14 62,16 68,35 50,60 26,84 78,84'],
  3: ['8,58 20,55 27,62 16,72 28,80 24,91 7,93'],
  4: ['36,12 22,56 80,56', '62,20 60,92'],
  5: ['34,16 31,46 58,44 71,62 58,83 28,82', '34,16 72,15'],
  7: ['20,16 78,16 42,90'],
  8: [oval(50, 29, 17, 18), oval(50, 68, 21, 21)],
};

async function draw(page: Page, strokes: string[]): Promise<void> {
  const pad = page.getByRole('img', { name: 'Drawing pad' });
  await pad.scrollIntoViewIfNeeded();
  const box = await pad.boundingBox();
  assert.ok(box);
  for (const stroke of strokes) {
    for (const [index, point] of stroke.split(' ').entries()) {
      const [x = 0, y = 0] = point.split(',').map((part) => (Number(part) * box.width) / 100);
      await page.mouse.move(box.x + x, box.y + y);
      if (index === 0) await page.mouse.down();
    }
    await page.mouse.up();
  }
}

const guessed = (page: Page, digit: string) => page.getByText(`Looks like ${digit}`).waitFor();

test('digits drawn with the mouse are recognised', async (t) => {
  const page = await openPage(t);
  for (const [digit, strokes] of Object.entries(DRAWINGS)) {
    await draw(page, strokes);
    await page
      .getByRole('listitem')
      .filter({ hasText: new RegExp(`^${digit} (9\\d|100)\\.\\d%`) })
      .waitFor();
    await guessed(page, digit);
    await page.getByRole('button', { name: 'Clear' }).click();
    await page.getByText('Its guess shows here').waitFor();
    assert.equal(await page.locator('.digit-pad polyline').count(), 0);
  }
});

test('the keyboard gives a sample of each digit, and opens the model', async (t) => {
  const page = await openPage(t);
  for (const digit of '3728504916') {
    await page.getByRole('button', { name: 'Draw one for me' }).press('Enter');
    await guessed(page, digit);
  }
  await page.getByRole('button', { name: 'Open this model' }).press('Enter');
  await page.getByRole('tab', { name: 'Graph' }).click();
  await page.getByRole('tabpanel', { name: 'Graph' }).getByText('features').first().waitFor();
});
