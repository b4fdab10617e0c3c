import { Argument } from 'commander';
import { buildingCommand } from '../../scripts/build/command.ts';
import { buildPackage } from '../../scripts/build/package.ts';
import { fail, say } from '../../scripts/setup/shell.ts';

/** A suite gives its number of failures. Suites load late, since they import the package that is built here. */
const SUITES: Record<string, () => Promise<{ run(filters: string[]): Promise<number> }>> = {
  models: () => import('./models.ts'),
};

const command = buildingCommand('conformance')
  .description('Installs PyTorch, and compares lowtorch with it.')
  .addArgument(new Argument('[suite]', 'the default is all of them').choices(Object.keys(SUITES)))
  .argument('[filters...]', 'keep subjects whose name contains one of these')
  .parse();
const [chosen, ...filters] = command.args;

buildPackage(command.opts());
let failures = 0;
for (const [name, load] of Object.entries(SUITES)) {
  if (chosen === undefined || chosen === name) failures += await (await load()).run(filters);
}
if (failures > 0) fail(`${failures} conformance checks failed`);
say('all conformance checks passed');
