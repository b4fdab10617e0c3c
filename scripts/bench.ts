import { cpus } from 'node:os';
import { openHarness } from '../tests/support/chromium.ts';
import { exportModels, modelsFolder } from '../tests/support/models.ts';
import type * as InPage from './bench/in-page.ts';
import { buildingCommand } from './build/command.ts';
import { type BuildMode, buildPackage } from './build/package.ts';
import { fail } from './setup/shell.ts';

const command = buildingCommand('bench')
  .description('Times lowtorch beside onnxruntime-web in one Chromium, on one thread, alternating the two.')
  .argument('[filters...]', 'keep models whose name contains one of these')
  .option('--runs <count>', 'timed runs of each side, per model', Number, 15)
  .parse();
const options = command.opts<BuildMode & { runs: number }>();
if (!Number.isInteger(options.runs) || options.runs < 1) fail('--runs takes a whole number from 1 up');

buildPackage(options);
const names = exportModels(command.args.length > 0 ? command.args : ['headline'], { peer: true });
const variant = options.only ?? 'relaxed';
const harness = await openHarness<typeof InPage>(new URL('bench/in-page.ts', import.meta.url), modelsFolder);
const row = (name: string, ...cells: string[]) =>
  console.log(name.padEnd(20), ...cells.map((cell) => cell.padStart(16)));

try {
  console.log(`Chromium ${harness.version}, ${cpus()[0]?.model}, ${variant} SIMD, medians of ${options.runs} runs`);
  row('model', 'lowtorch', 'onnxruntime-web', 'ratio');
  let product = 1;
  for (const name of names) {
    const page = await harness.openPage(variant);
    const { ours, peer, ratio } = await page.call('race', name, options.runs);
    await page.close();
    row(name, `${ours.toFixed(1)} ms`, `${peer.toFixed(1)} ms`, `${ratio.toFixed(2)}x`);
    product *= ratio;
  }
  row('geometric mean', '', '', `${(product ** (1 / names.length)).toFixed(2)}x`);
} finally {
  await harness.close();
}
