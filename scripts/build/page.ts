import { join } from 'node:path';
import { build, type InlineConfig } from 'vite';
import { root } from '../setup/shell.ts';

export const pageConfig: InlineConfig = { root: join(root, 'www'), logLevel: 'warn' };

/** Writes www/dist. The package must be built first. */
export async function buildPage(): Promise<void> {
  await build(pageConfig);
}
