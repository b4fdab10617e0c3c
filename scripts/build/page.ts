import { join } from 'node:path';
import { build, type InlineConfig, type PreviewServer, preview } from 'vite';
import { ISOLATION_HEADERS } from '../isolation.ts';
import { root } from '../setup/shell.ts';

const pageConfig: InlineConfig = { root: join(root, 'www'), logLevel: 'warn' };

/** Writes www/dist. The package must be built first. */
export async function buildPage(): Promise<void> {
  await build(pageConfig);
}

/** Serves www/dist on loopback, with the headers that threads need. */
export function servePageIsolated(port: number): Promise<PreviewServer> {
  return preview({ ...pageConfig, preview: { host: '127.0.0.1', port, headers: ISOLATION_HEADERS } });
}
