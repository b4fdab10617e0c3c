import { Argument } from 'commander';
import { buildingCommand } from '../../scripts/build/command.ts';
import { buildPackage } from '../../scripts/build/package.ts';
import { fail, say } from '../../scripts/setup/shell.ts';
import type { OperatorOptions } from './operators.ts';

/** A suite gives its number of failures. Suites load late, since they import the package that is built here. */
const SUITES: Record<string, () => Promise<{ run(filters: string[], options: OperatorOptions): Promise<number> }>> = {
  models: () => import('./models.ts'),
  operators: () => import('./operators.ts'),
  onnx: () => import('./node-tests.ts'),
  guards: () => import('./guards.ts'),
  extensions: () => import('./extensions.ts'),
  published: () => import('./published.ts'),
  runtimes: () => import('./runtimes.ts'),
  huge: () => import('./huge.ts'),
  shrinking: () => import('./shrinking.ts'),
  language: () => import('./language.ts'),
  page: () => import('./page.ts'),
  libraries: () => import('./libraries.ts'),
  places: () => import('./places.ts'),
  docs: () => import('./manual.ts'),
  install: () => import('./install.ts'),
};

const command = buildingCommand('conformance')
  .description('Installs PyTorch, and compares lowtorch with it.')
  .addArgument(new Argument('[suite]', 'the default is all of them').choices(Object.keys(SUITES)))
  .argument('[filters...]', 'keep the subjects that one of these names')
  .option('--seed <number>', 'chooses the samples of the operators suite', '0')
  .option('--opset <number>', 'the opset to write', '18')
  .parse();
const [chosen, ...filters] = command.args;

await buildPackage(command.opts());
let failures = 0;
for (const [name, load] of Object.entries(SUITES)) {
  if (chosen === undefined || chosen === name) failures += await (await load()).run(filters, command.opts());
}
if (failures > 0) fail(`${failures} conformance checks failed`);
say('all conformance checks passed');
