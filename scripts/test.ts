import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Argument } from 'commander';
import { buildingCommand } from './build/command.ts';
import { type BuildMode, buildPackage } from './build/package.ts';
import { buildPage } from './build/page.ts';
import { isSmallEnough } from './build/size.ts';
import { cargoEnvironment, VARIANTS, type Variant } from './build/wasm.ts';
import { setUpBrowser } from './setup/browser.ts';
import { setUpFirefox } from './setup/firefox.ts';
import { WASM_TARGET } from './setup/rust.ts';
import { attempt, type Check, output, root, runAll, startWhenIdle } from './setup/shell.ts';

function nodeTests(folder: string): boolean {
  const files = readdirSync(join(root, folder)).filter((file) => file.endsWith('.test.ts'));
  const paths = files.map((file) => join(folder, file));
  return attempt(process.execPath, [
    '--import=tsx',
    '--test',
    '--test-concurrency=2',
    '--test-reporter=spec',
    ...paths,
  ]);
}

function startKernelTests(variant: Variant): Check {
  // Node 20 has relaxed SIMD behind this flag. Later versions have it on, and some reject the flag.
  const flag = '--experimental-wasm-relaxed-simd';
  const env = {
    ...cargoEnvironment(variant),
    // Cargo runs tests in the folder of their crate.
    CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER: 'node --import=tsx ../../scripts/run-kernel-tests.ts',
    NODE_ARGS: variant === 'relaxed' && output(process.execPath, [flag, '--eval', '0']) !== undefined ? flag : '',
  };
  return startWhenIdle('cargo', ['test', '--package', 'lowtorch-kernels', '--target', WASM_TARGET], { env });
}

function startNativeTests(): Check {
  // Optimising saves more time than it takes when every test runs. A bare `cargo test NAME` stays quick to build.
  const settings = ['opt-level=1', 'incremental=false'].map((setting) => `--config=profile.test.${setting}`);
  return startWhenIdle('cargo', ['test', ...settings]);
}

function browserTests(): boolean {
  // Once here, and not by several test files at the same time.
  setUpBrowser();
  setUpFirefox();
  return nodeTests('tests/browser');
}

function allOf(checks: Check[]): Check {
  return async () => (await Promise.all(checks.map((check) => check()))).every(Boolean);
}

/** Each gives the check of its part. Cargo's tests start at once and report last, since the others often wait. */
const PARTS: Record<string, (mode: BuildMode) => Check> = {
  // A quick build is larger, and is never published.
  size: ({ quick }) => (quick ? () => true : isSmallEnough),
  node: () => () => nodeTests('tests/node'),
  browser: () => browserTests,
  packed: () => () => nodeTests('tests/packed'),
  kernels: ({ only }) => allOf((only ? [only] : VARIANTS).map(startKernelTests)),
  native: startNativeTests,
};

const command = buildingCommand('test')
  .description('Sets up, builds, and runs the tests that need no PyTorch.')
  .addArgument(new Argument('[parts...]', 'the default is all of them').choices(Object.keys(PARTS)))
  .parse();
const mode = command.opts<BuildMode>();

await buildPackage(mode);
await buildPage();
const chosen = Object.entries(PARTS).filter(([name]) => command.args.length === 0 || command.args.includes(name));
await runAll(Object.fromEntries(chosen.map(([name, part]) => [`${name} tests`, part(mode)])));
