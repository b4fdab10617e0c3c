// Finds the pages of the manual, and the code in them.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/setup/shell.ts';

const FENCED = /^( *)```(\w*).*\n([\s\S]*?)^\1```/gm;

const pagesIn = (folder: string) =>
  readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md') && !name.includes('node_modules'))
    .map((name) => `${folder}/${name}`);

/** Relative to the checkout. */
export const pages = ['README.md', ...pagesIn('docs'), ...pagesIn('examples')];

const textOf = (page: string) => readFileSync(join(root, page), 'utf8');

export const proseOf = (page: string) => textOf(page).replace(FENCED, '');

export interface Block {
  /** Such as `docs/api.md:5`. */
  place: string;
  language: string;
  code: string;
}

export function blocksIn(...languages: string[]): Block[] {
  const blocks = pages.flatMap((page) =>
    [...textOf(page).matchAll(FENCED)].map(({ 2: language = '', 3: code = '', index, input }) => {
      return { place: `${page}:${input.slice(0, index).split('\n').length}`, language, code };
    }),
  );
  return blocks.filter(({ language }) => languages.includes(language));
}
