import { buildingCommand } from './build/command.ts';
import { type BuildMode, buildPackage } from './build/package.ts';
import { buildPage, servePageIsolated } from './build/page.ts';

const options = buildingCommand('start')
  .description('Sets up, builds, and serves the page on loopback.')
  .option('--port <number>', 'if it is taken, the next free one is used', Number, 4173)
  .parse()
  .opts<BuildMode & { port: number }>();

await buildPackage(options);
await buildPage();
const server = await servePageIsolated(options.port);
console.log(`lowtorch is at ${server.resolvedUrls?.local[0]}`);
