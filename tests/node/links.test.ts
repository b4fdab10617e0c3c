import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/setup/shell.ts';
import { pages, proseOf } from '../support/manual.ts';

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title = '']) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function resolves(page: string, link: string): boolean {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor));
}

test("the manual's relative links and anchors resolve", () => {
  const links = pages.flatMap((page) =>
    [
      ...proseOf(page)
        .replace(/`[^`\n]*`/g, '')
        .matchAll(/\]\((?!\w+:)([^)\s]+)\)/g),
    ].map(([, link = '']) => ({ page, link })),
  );
  assert.ok(links.length > 20);
  assert.deepEqual(
    links.filter(({ page, link }) => !resolves(page, link)),
    [],
  );
});

test('the README links to every page of the manual', () => {
  const readme = proseOf('README.md');
  assert.deepEqual(
    pages.filter((page) => page.startsWith('docs/') && !readme.includes(`](${page})`)),
    [],
  );
});
