import { buildingCommand } from './build/command.ts';
import { buildPackage } from './build/package.ts';

await buildPackage(buildingCommand('build').description('Builds the npm package into pkg/dist.').parse().opts());
