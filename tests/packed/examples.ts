import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readNpz } from 'lowtorch/numpy';
import { build } from 'vite';
import { root } from '../../scripts/setup/shell.ts';
import { fixtures } from '../support/fixtures.ts';
import { MODEL, type Project } from '../support/outside.ts';
import { host, installed, newPage, projectNamed } from './installed.ts';

const files = join(fixtures, 'try');

function copyOf(example: string): Project {
  const project = projectNamed(example);
  cpSync(join(root, 'examples', example), project.folder, { recursive: true });
  return project;
}

test("the example that classifies an image gives PyTorch's best class", async (t) => {
  const project = copyOf('classify-image');
  await build({ root: project.folder, logLevel: 'warn' });
  const page = await newPage(t);
  await page.goto(`${await host(t, {}, project.path('dist'), files)}?model=vision.pt2&labels=synsets.txt`);
  await page.getByLabel('A photograph').setInputFiles(join(files, 'photo.png'));
  const [percent, label] = (await page.getByRole('status').getByText(/./).innerText()).split(/% |\n/);
  const expected = readNpz(readFileSync(join(files, 'expected.npz'))).classes?.data as Float32Array;
  const best = Math.max(...expected);
  assert.equal(label, readFileSync(join(files, 'synsets.txt'), 'utf8').split('\n')[expected.indexOf(best)]?.trim());
  // A canvas resizes a little differently from Pillow.
  assert.ok(Math.abs(Number(percent) - 100 * best) < 2, `${percent} for ${best}`);
});

test('the example that embeds sentences tells like from unlike', () => {
  const project = copyOf('embed-sentences');
  project.lend('@huggingface/tokenizers');
  const options = ['--model', join(files, 'ranged.pt2'), '--tokenizer', join(files, 'tokenizer.json')];
  // The fixture ignores the order of words.
  const sentences = ['the cats sat', 'sat the cats', 'on mat'];
  const printed = project.run(join(root, 'node_modules/.bin/tsx'), 'embed.mts', ...options, ...sentences);
  assert.match(printed, /^1\.000 the cats sat\n1\.000 sat the cats\n-?0\.\d{3} on mat\n$/);
});

test('the example that embeds a preview draws the graph', async (t) => {
  const page = await newPage(t);
  await page.goto(`${await host(t, {}, copyOf('embed-preview').folder, installed.folder, fixtures)}?model=${MODEL}`);
  await page.locator('.graph-canvas svg').getByText('<img').first().waitFor();
});
