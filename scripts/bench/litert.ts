// The same models here and in LiteRT.js, each side with the file that its own tools write.

import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { openHarness } from '../../tests/support/chromium.ts';
import { temporaryFolder } from '../../tests/support/fixtures.ts';
import { exportModels, modelsFolder } from '../../tests/support/models.ts';
import { setUpNpmPackage } from '../setup/npm.ts';
import { setUpUv } from '../setup/python.ts';
import { cache, fail, root, run, say, toStderr } from '../setup/shell.ts';
import type * as InPage from './litert-page.ts';
import { type BenchOptions, row } from './options.ts';
import { casesFolder, writeCases } from './published.ts';
import { geometricMean, list, ratioOf, timeCells, times } from './ratios.ts';

const VERSION = '2.5.3';

/** tests/bench/litert/write.py has the same names. */
const SUBJECTS: InPage.Subject[] = [
  { name: 'resnet18', model: 'resnet18' },
  { name: 'resnet50', model: 'resnet50' },
  { name: 'mobilenet_v3_large', model: 'mobilenet_v3_large' },
  { name: 'minilm', model: 'minilm' },
  { name: 'minilm_q8', model: 'minilm', isQuantised: true },
  { name: 'resnet50_qdq', model: 'resnet50', isQuantised: true },
];

const filesFolder = join(cache, 'litert');

type Result = { name: string } & Awaited<ReturnType<typeof InPage.measure>>;

/** Every subject is a form of a headline model, so that filter keeps all. */
function subjectsNamed(filters: string[]): InPage.Subject[] {
  const kept = SUBJECTS.filter(({ name }) => filters.some((part) => name.includes(part) || part === 'headline'));
  if (kept.length === 0) fail(`no subject matches. The subjects are ${SUBJECTS.map(({ name }) => name).join(', ')}.`);
  return kept;
}

/** The path of a Python that has litert-torch, which needs an older PyTorch than the oracle has. */
function setUpConverter(): string {
  const folder = join(cache, 'litert-converter');
  const python = join(folder, process.platform === 'win32' ? 'Scripts' : 'bin', 'python');
  const requirements = join(root, 'tests/bench/litert/requirements.txt');
  const wanted = readFileSync(requirements, 'utf8');
  const stamp = join(folder, 'requirements.txt');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return python;
  // Files from another version of the converter must not be timed as this version's.
  rmSync(filesFolder, { recursive: true, force: true });
  const uv = setUpUv();
  say(`installing litert-torch and ai-edge-quantizer into ${folder}`);
  if (!existsSync(join(folder, 'pyvenv.cfg'))) run(uv, ['venv', '--python', '3.11', folder], toStderr);
  run(uv, ['pip', 'install', '--python', folder, '--requirements', requirements], toStderr);
  writeFileSync(stamp, wanted);
  return python;
}

function writeOurFiles(subjects: InPage.Subject[]): void {
  const models = subjects.map(({ model }) => model);
  exportModels(models, { peer: false });
  const published = subjects.filter(({ isQuantised }) => isQuantised).map(({ name }) => name);
  if (published.length > 0) writeCases(published);
}

function writePeerFiles(subjects: InPage.Subject[]): void {
  const python = setUpConverter();
  // Starting the converter takes seconds, even with nothing to write.
  const missing = subjects.map(({ name }) => name).filter((name) => !existsSync(join(filesFolder, `${name}.tflite`)));
  if (missing.length === 0) return;
  run(python, ['-m', 'bench.litert.write', filesFolder, ...missing], { ...toStderr, cwd: join(root, 'tests') });
}

/** The folders that hold LiteRT.js, as the one module `litert.js` and as its wasm files. */
function peerFolders(): string[] {
  const installed = (name: string) => join(setUpNpmPackage(name, VERSION), name);
  const core = installed('@litertjs/core');
  const bundleFolder = temporaryFolder();
  buildSync({
    entryPoints: [join(core, 'dist/index.js')],
    outfile: join(bundleFolder, 'litert.js'),
    bundle: true,
    format: 'esm',
    // The package allows a range of versions for its one dependency, and this pins it.
    alias: { '@litertjs/wasm-utils': installed('@litertjs/wasm-utils') },
  });
  return [bundleFolder, join(core, 'wasm')];
}

function summarise(results: Result[]): void {
  const ratios = results.flatMap((result) => ratioOf(result.times) ?? []);
  row('geometric mean', '', '', times(geometricMean(ratios)));
  const faults = results.flatMap(({ name, faults }) => faults.map((fault) => `${name}: ${fault}`));
  list('with wrong values', faults);
  if (faults.length > 0) fail("some outputs are not PyTorch's");
}

export async function raceLiteRt(filters: string[], options: BenchOptions): Promise<void> {
  if (options.threads !== 1 || options.only === 'plain') fail('this suite runs on one thread, with relaxed SIMD');
  const subjects = subjectsNamed(filters);
  writeOurFiles(subjects);
  writePeerFiles(subjects);
  const folders = [modelsFolder, casesFolder, filesFolder, ...peerFolders()];
  const harness = await openHarness<typeof InPage>(new URL('litert-page.ts', import.meta.url), ...folders);
  const results: Result[] = [];
  try {
    console.log(`Chromium ${harness.version}, relaxed SIMD, 1 thread, the least of up to ${options.runs} timings`);
    row('subject', 'lowtorch', `LiteRT.js ${VERSION}`, 'ratio', 'our cosine', "the peer's");
    for (const subject of subjects) {
      const page = await harness.openPage('relaxed');
      const result = { name: subject.name, ...(await page.call('measure', subject, options)) };
      await page.close();
      results.push(result);
      const cosines = result.cosines.map((cosine) => cosine.toFixed(4));
      row(result.name, ...timeCells(result.times), ...cosines, ...(result.faults.length > 0 ? ['WRONG'] : []));
    }
  } finally {
    await harness.close();
  }
  summarise(results);
}
