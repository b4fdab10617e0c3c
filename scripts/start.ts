import { preview } from 'vite';
import { buildingCommand } from './build/command.ts';
import { type BuildMode, buildPackage } from './build/package.ts';
import { buildPage, pageConfig } from './build/page.ts';
import { ISOLATION_HEADERS } from './isolation.ts';

const options = buildingCommand('start')
  .description('Sets up, builds, and serves the page on loopback.')
  .option('--port <number>', 'if it is taken, the next free one is used', Number, 4173)
  .parse()
  .opts<BuildMode & { port: number }>();

await buildPackage(options);
await buildPage();
const server = await preview({
  ...pageConfig,
  preview: { host: '127.0.0.1', port: options.port, headers: ISOLATION_HEADERS },
});
console.log(`lowtorch is at ${server.resolvedUrls?.local[0]}`);
